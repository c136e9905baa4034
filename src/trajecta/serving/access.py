"""Who gets an answer. This runs before anything else sees a request."""

import re
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address

from prometheus_client import Counter
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from trajecta.serving.settings import ServiceSettings

PROBES = frozenset({"/livez", "/healthz", "/readyz"})
LOCAL_ONLY = (
    "Without TRAJECTA_API_TOKEN this service answers only on loopback, and only to its own page. "
    "Set that variable to a secret and send it as a bearer token."
)
REFUSALS = Counter("trajecta_refusals", "Requests that got no answer, by status.", ["status"])


def refusal(status: int, error: str, headers: dict[str, str] | None = None) -> Response:
    """An error response, counted in the metrics."""
    REFUSALS.labels(status).inc()
    return JSONResponse({"error": error}, status, headers)


def busy() -> Response:
    """The response that asks the caller to try again."""
    return refusal(429, "The service is busy. Try again shortly.", {"Retry-After": "1"})


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    """Whether the address or name can only mean this machine."""
    try:
        return ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AccessControl:
    """Checks each request's token, path and method, and limits how many are in progress.

    `methods` gives each path's method. `public` paths hold no data and need no token.
    """

    def __init__(
        self, app: ASGIApp, settings: ServiceSettings, methods: dict[str, str], public: set[str]
    ) -> None:
        self.app = app
        self.methods = methods | dict.fromkeys(PROBES, "GET")
        self.public = public | PROBES
        self.token = settings.api_token and settings.api_token.encode()
        self.max_requests = settings.max_requests
        self.requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refused := self._refusal(scope):
            await refused(scope, receive, send)
        else:
            self.requests += 1
            try:
                await self.app(scope, receive, send)
            finally:
                self.requests -= 1

    def _refusal(self, scope: Scope) -> Response | None:
        path, headers = scope["path"], dict(scope["headers"])
        if not self.token:
            if not _is_local(scope, headers):
                return refusal(403, LOCAL_ONLY)
        elif path not in self.public:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if not compare_digest(token.strip(), self.token) or scheme.lower() != b"bearer":
                advice = "Send the header `Authorization: Bearer TOKEN` with the service's token."
                return refusal(401, advice, {"WWW-Authenticate": "Bearer"})
        # Stopped here, a stray path never becomes the label of a metric.
        if path not in self.methods:
            return refusal(404, "There is no such path. /docs.json lists them.")
        method = self.methods[path]
        if scope.get("method", "").replace("HEAD", "GET") != method:
            return refusal(405, f"{path} takes {method}.", {"Allow": method})
        if method == "POST" and self.requests >= self.max_requests:
            return busy()
        return None


def _is_local(scope: Scope, headers: dict[bytes, bytes]) -> bool:
    """Both ends are on loopback, and no other site is steering a local browser."""
    host = headers.get(b"host", b"localhost").decode("latin-1")
    origin = headers.get(b"origin")
    return (
        all(scope.get(end) and is_loopback(scope[end][0]) for end in ("server", "client"))
        and is_loopback(re.sub(r":\d+$", "", host).strip("[]"))
        and (origin is None or origin.decode("latin-1").partition("://")[2] == host)
    )
