const signIn = document.querySelector("#sign-in");
let token = "";
let tokenGiven;

/** Resolves once the user has typed a token. Whatever else is on the page stays as it is. */
function askForToken() {
  signIn.querySelector("[role=alert]").hidden = !token;
  signIn.hidden = false;
  signIn.elements.token.select();
  signIn.elements.token.focus();
  return (tokenGiven ??= new Promise((resolve) => {
    signIn.onsubmit = (event) => {
      event.preventDefault();
      token = signIn.elements.token.value.trim();
      tokenGiven = undefined;
      resolve();
    };
  }));
}

function send(path, body, secret) {
  // A header holds bytes, and the service compares them with its token's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(secret));
  return fetch(path, {
    method: body ? "POST" : "GET",
    cache: "no-store",
    headers: secret ? { Authorization: `Bearer ${bytes}` } : {},
    body: body && (body instanceof Blob ? body : JSON.stringify(body)),
  }).catch(() => {
    throw new Error("The service cannot be reached. Nothing that you entered is lost: try again.");
  });
}

/** The service's answer, or an Error with its message. A refused token is asked for again. */
export async function ask(path, body) {
  let response = await send(path, body, token);
  while (response.status === 401) {
    const unquoted = token.replace(/^["'“”„‘’«]+|["'“”‘’»]+$/g, "");
    if (unquoted && unquoted !== token) token = unquoted;
    else await askForToken();
    response = await send(path, body, token);
  }
  signIn.hidden = !tokenGiven;
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw new Error(answer.error ?? `The service answered with status ${response.status}.`);
}
