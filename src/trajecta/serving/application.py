"""BentoML's application, behind access control and with this project's own handlers."""

import gc
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, cast

import bentoml
from bentoml._internal.server.http.instruments import RunnerTrafficMetricsMiddleware
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from trajecta.serving.access import AccessControl
from trajecta.serving.endpoint import BodyLimits, Endpoint
from trajecta.serving.openapi import describe_api
from trajecta.serving.settings import ServiceSettings

PAGE = Path(__file__).with_name("page")
PAGE_FILES = {"/": PAGE / "index.html"} | {
    f"/page/{file.name}": file for file in PAGE.iterdir() if file.suffix != ".html"
}
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}


class GuardedService(bentoml.Service[Any]):  # type: ignore[misc]
    """Every way of starting the service builds it here, so none can skip access control."""

    @property
    def openapi_spec(self) -> Any:
        """Also written into a Bento. BentoML's own generator fails on schemas with examples."""
        return describe_api(self.inner.__doc__, self.apis.values())

    def to_asgi(self, is_main: bool = True) -> Any:
        settings = ServiceSettings.from_environment()
        logging.getLogger("trajecta").setLevel(logging.INFO)
        bentoml.server_context.service_name = self.name
        app = cast(Starlette, super().to_asgi(is_main))
        # BentoML's other layers cost a tenth of a prediction: spans that nobody collects, a request
        # context that nothing reads, and a timer that outlives its request.
        kept: object = RunnerTrafficMetricsMiddleware
        app.user_middleware = [own for own in app.user_middleware if own.cls is kept]
        gc.freeze()  # a large request sets off full collections, which can skip the libraries

        async def specification(request: Request) -> Response:
            return JSONResponse(self.openapi_spec)

        bodies = BodyLimits(settings.max_body_bytes)
        # Each method has a thread of its own, so a simulation never holds up a prediction.
        endpoints = {
            api.route: Endpoint(
                api.func, api.input_spec, bodies, ThreadPoolExecutor(1), settings.timeout_seconds
            )
            for api in self.apis.values()
        }
        public = dict.fromkeys(PAGE_FILES, _page) | {"/docs.json": specification}
        # Earlier routes win, which also hides BentoML's page and its third-party scripts.
        app.router.routes[:0] = [
            *(Route(path, own.respond, methods=["POST"]) for path, own in endpoints.items()),
            *(Route(path, respond) for path, respond in public.items()),
            Route("/models", _catalogue),
        ]
        readable = dict.fromkeys((*public, "/models", "/metrics", "/schema.json"), "GET")
        return AccessControl(
            app, settings, readable | dict.fromkeys(endpoints, "POST"), set(public)
        )


async def _page(request: Request) -> Response:
    return FileResponse(PAGE_FILES[request.scope["path"]], headers=PAGE_HEADERS)


async def _catalogue(request: Request) -> Response:
    return JSONResponse(bentoml.get_current_service().catalogue().model_dump())
