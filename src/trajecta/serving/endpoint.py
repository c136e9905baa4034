"""One of the service's methods over HTTP.

This stands in for BentoML's own handler, which reads bodies of any size and logs their values.
"""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import bentoml
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from trajecta.errors import UserError
from trajecta.serving.gate import refusal
from trajecta.serving.shelf import NotServedError

logger = logging.getLogger(__name__)

MOST_PROBLEMS = 10


@dataclass(frozen=True)
class Endpoint:
    method: Callable[[Any, Any], BaseModel]
    question: type[BaseModel]
    most_bytes: int
    lane: Executor
    inline_bytes: int  # a body up to this size costs less to answer than to hand to a thread

    async def respond(self, request: Request) -> Response:
        too_large = f"The body is over {self.most_bytes:,} bytes. Send it in parts."
        if int(request.headers.get("content-length", 0)) > self.most_bytes:
            return refusal(413, too_large)
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > self.most_bytes:
                    return refusal(413, too_large)
        except ClientDisconnect:
            return refusal(400, "The body ended early.")
        service = bentoml.get_current_service()
        if len(body) <= self.inline_bytes:
            return self._answer(service, body)
        return await asyncio.wrap_future(self.lane.submit(self._answer, service, body))

    def _answer(self, service: Any, body: bytearray) -> Response:
        try:
            question = self.question.model_validate_json(body)
        except ValidationError as error:
            return refusal(400, _problems(error))
        try:
            answer = self.method(service, question).model_dump_json(exclude_unset=True)
        except UserError as error:
            return refusal(404 if isinstance(error, NotServedError) else 400, str(error))
        except Exception as error:
            # The message is left out, because it may quote a patient's values.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s in %s\n%s", type(error).__name__, self.method.__name__, frames)
            return refusal(500, "The service failed. Its log says where.")
        return Response(answer, media_type="application/json")


def _problems(error: ValidationError) -> str:
    return "\n".join(
        f"{'.'.join(map(str, problem['loc']))[:300] or 'body'}: "
        f"{problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors(include_url=False, include_input=False)[:MOST_PROBLEMS]
    )
