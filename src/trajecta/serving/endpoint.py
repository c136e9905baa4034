"""One of the service's methods over HTTP.

This stands in for BentoML's own handler, which reads bodies of any size and logs their values.
FastAPI's has no limit either, and builds Python objects from the JSON before it validates them.
"""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import bentoml
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from trajecta.errors import UserError
from trajecta.inference.messages import Question
from trajecta.inference.prediction_log import UnwritableLogError
from trajecta.serving.access import busy, refusal
from trajecta.serving.served_models import NotServedError
from trajecta.serving.uploads import Upload

logger = logging.getLogger(__name__)

SMALL_BYTES = 2**17  # parsed in about a millisecond
MAX_HELD_BODIES = 4  # bodies of the largest size, or more smaller ones
MAX_LISTED_PROBLEMS = 10
MAX_PROBLEMS = 10_000  # listing even a few means first building them all
MAX_ERROR_LENGTH = 10_000


@dataclass
class BodyLimits:
    """The limits on one request's body, and on those that a worker holds at once."""

    max_bytes: int
    held: int = 0

    async def read(self, request: Request, body: bytearray) -> Response | None:
        """Fill `body`, or give the refusal."""
        if int(request.headers.get("content-length", 0)) > self.max_bytes:
            return self._too_large()
        try:
            async for chunk in request.stream():
                body += chunk
                self.held += len(chunk)
                if len(body) > self.max_bytes:
                    return self._too_large()
                if len(body) > SMALL_BYTES and self.held > MAX_HELD_BODIES * self.max_bytes:
                    return busy()
        except ClientDisconnect:
            return refusal(400, "The body ended early.")
        return None

    def _too_large(self) -> Response:
        return refusal(413, f"The body is over {self.max_bytes:,} bytes. Send it in parts.")


@dataclass(frozen=True)
class Endpoint:
    """Reads a request into a `question`, and replies with what `method` answers."""

    method: Callable[[Any, Any], BaseModel]
    question: type[BaseModel]
    bodies: BodyLimits
    executor: Executor
    timeout_seconds: float

    async def respond(self, request: Request) -> Response:
        body = bytearray()
        try:
            async with asyncio.timeout(self.timeout_seconds):
                return await self.bodies.read(request, body) or await self._reply(request, body)
        except TimeoutError:
            return refusal(504, f"The request took over {self.timeout_seconds:g} seconds.")
        finally:
            self.bodies.held -= len(body)

    async def _reply(self, request: Request, body: bytearray) -> Response:
        try:
            question = await self._run(
                len(body) <= SMALL_BYTES, partial(self._parse, request), body
            )
            quick = isinstance(question, Question) and question.is_quick
            answer = await self._run(quick, self._answer, question)
        except UnwritableLogError as error:
            logger.error("%s", error)
            return refusal(503, "The prediction log cannot be written, so nobody was scored.")
        except UserError as error:
            status = 404 if isinstance(error, NotServedError) else 400
            return refusal(status, str(error)[:MAX_ERROR_LENGTH])
        except Exception as error:
            # The message is left out, because it may quote a patient's values.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s in %s\n%s", type(error).__name__, self.method.__name__, frames)
            return refusal(500, "The service failed. Its log says where.")
        return Response(answer, media_type="application/json")

    async def _run(self, quick: bool, work: Callable[[Any], Any], argument: Any) -> Any:
        """Quick work costs less than handing it over. The rest must not hold up other requests."""
        if quick:
            return work(argument)
        return await asyncio.wrap_future(self.executor.submit(work, argument))

    def _parse(self, request: Request, body: bytearray) -> BaseModel:
        try:
            if issubclass(self.question, Upload):
                return self.question.from_request(request, body)
            return self.question.model_validate_json(body)
        except ValidationError as error:
            raise UserError(_problems(error)) from None

    def _answer(self, question: BaseModel) -> str:
        answer = self.method(bentoml.get_current_service(), question)
        return answer.model_dump_json(exclude_unset=True)


def _problems(error: ValidationError) -> str:
    if error.error_count() > MAX_PROBLEMS:
        return f"body: {error.error_count():,} fields are wrong. Compare it with /docs.json."
    return "\n".join(
        f"{'.'.join(map(str, problem['loc']))[:300] or 'body'}: "
        f"{problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors(include_url=False, include_input=False)[:MAX_LISTED_PROBLEMS]
    )
