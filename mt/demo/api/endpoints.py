"""The three routes, who may call them, and how a failure is answered."""

import asyncio
import base64
import hmac
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from mt.demo import limits
from mt.demo.api.parameters import Parameters, Query, public_code, read_parameters, read_texts
from mt.demo.api.service import Service
from mt.demo.model_registry import ModelRegistry
from mt.errors import UserError
from mt.languages import name_of

Handler = Callable[[Parameters], Awaitable[Any]]


def routes(registry: ModelRegistry, auth: tuple[str, str] | None) -> list[Route]:
    api = Api(registry, auth)
    return [
        api.route("/translate", "POST", api.translate),
        api.route("/detect", "POST", api.detect),
        api.route("/languages", "GET", api.languages),
    ]


class Api:
    def __init__(self, registry: ModelRegistry, auth: tuple[str, str] | None) -> None:
        self.registry, self.auth, self.service = registry, auth, Service(registry)
        self.under_way = 0

    async def translate(self, parameters: Parameters) -> dict[str, Any]:
        query = Query.read(parameters)
        answers = await self.service.translate(query)
        fields: dict[str, list[Any]] = {"translatedText": [answer.text for answer in answers]}
        if query.source is None:
            fields["detectedLanguage"] = [_detected(*answer.detected) for answer in answers if answer.detected]
        if query.alternatives:
            fields["alternatives"] = [answer.alternatives for answer in answers]
        reply = {name: values if query.is_list else values[0] for name, values in fields.items()}
        models = dict.fromkeys(name for answer in answers for name in answer.models)
        reply["model"] = ", ".join(models) or None
        if any(len(answer.models) > 1 for answer in answers):
            reply["via"] = "en"
        return reply

    async def detect(self, parameters: Parameters) -> list[dict[str, Any]]:
        guesses = await asyncio.to_thread(self.service.detect, "\n".join(read_texts(parameters)))
        return [_detected(*guess) for guess in guesses]

    async def languages(self, _: Parameters) -> list[dict[str, Any]]:
        return [
            {"code": public_code(source), "name": name_of(source), "targets": sorted(map(public_code, targets))}
            for source, targets in self.service.targets().items()
        ]

    def route(self, path: str, method: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> JSONResponse:
            try:
                parameters = await read_parameters(request)
                self._check_key(request, parameters)
                if method == "POST" and request.method != "POST":
                    raise HTTPException(405, f"Call {path} with POST.", {"Allow": "POST"})
                return JSONResponse(await self._counted(handler, parameters))
            except HTTPException as error:
                return _error(error.status_code, error.detail, error.headers)
            except UserError as error:
                return _error(400, self.registry.without_paths(str(error)))
            except ClientDisconnect:  # which is also how the guard cuts off a body that did not state its length
                return _error(413, f"The request is larger than {limits.REQUEST_BYTES // 2**20} MB.")
            except Exception:
                logging.getLogger(__name__).exception("%s failed", path)
                return _error(500, "The server failed to answer. Its console has the cause.")

        return Route(path, endpoint, methods=["GET", "POST"])  # or the page would answer the wrong method with HTML

    async def _counted(self, handler: Handler, parameters: Parameters) -> Any:
        if self.under_way >= limits.QUEUE:
            raise HTTPException(429, "Too many requests are waiting: try again in a moment.", {"Retry-After": "1"})
        self.under_way += 1
        try:
            return await handler(parameters)
        finally:
            self.under_way -= 1

    def _check_key(self, request: Request, parameters: Parameters) -> None:
        """LibreTranslate's clients send `api_key`. Others, such as `curl -u`, send a header."""
        if not self.auth:
            return
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                key = base64.b64decode(key).decode()
        given = [str(text).encode(errors="replace") for text in (parameters.get("api_key"), key) if text]
        if not given:
            message = "This server asks for a login: send USER:PASSWORD as api_key."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        right = [text.encode(errors="replace") for text in (":".join(self.auth), self.auth[1])]
        if not any(hmac.compare_digest(one, other) for one in given for other in right):
            raise HTTPException(403, "Invalid API key: send the server's USER:PASSWORD as api_key.")


def _detected(language: str, probability: float) -> dict[str, Any]:
    return {"confidence": round(100 * probability, 1), "language": public_code(language)}


def _error(status: int, message: str, headers: Any = None) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status, headers)
