"""BentoML's application, behind the gate and with this project's own handlers."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import bentoml
from starlette.applications import Starlette
from starlette.routing import Route

from trajecta.serving.endpoint import Endpoint
from trajecta.serving.gate import Gate
from trajecta.serving.settings import ServiceSettings

INLINE_BYTES = 2**16


class GuardedService(bentoml.Service[Any]):
    """Every way of starting the service builds it here, so none can skip the gate."""

    def to_asgi(self, is_main: bool = True) -> Any:
        settings = ServiceSettings.from_environment()
        logging.getLogger("trajecta").setLevel(logging.INFO)
        bentoml.server_context.service_name = bentoml.server_context.service_name or self.name
        app = cast(Starlette, super().to_asgi(is_main))
        lane = ThreadPoolExecutor(1)
        routes = []
        for api in self.apis.values():
            inline = INLINE_BYTES if api.name == "predict" else 0
            endpoint = Endpoint(api.func, api.input_spec, settings.max_body_bytes, lane, inline)
            routes.append(Route(api.route, endpoint.respond, methods=["POST"]))
        app.router.routes[:0] = routes
        methods = {route.path: "POST" for route in routes} | {"/metrics": "GET"}
        return Gate(app, settings, methods, set())
