let token = "";

export function useToken(given) {
  token = given.trim();
}

/** The service's answer, or an Error with its message and status. */
export async function ask(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const message = answer.error ?? `The service answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}
