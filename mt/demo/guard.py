"""What stands between visitors and Gradio: limits on requests, and no paths in answers."""

import json
import os
import re
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mt.demo import limits

# The page hands out no file from disk, so nobody can fetch an upload. The rest are Gradio features it does not use.
_CLOSED = re.compile(r"/(file[=/]|proxy=|deep_link|process_recording|profiling|run-history|(undo-)?vibe-)")


class Guard:
    def __init__(self, app: ASGIApp, uploads: Path) -> None:
        self.app, self.uploads = app, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        refusal = self._refusal(scope)
        received = 0

        async def counted() -> Message:
            """A body that did not state its length is cut off at the limit."""
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return message if received <= _most_bytes(scope) else {"type": "http.disconnect"}

        async def relative(message: Message) -> None:
            """Gradio answers an upload with the file's absolute path. A relative one serves it as well."""
            if body := message.get("body"):
                here = json.dumps(f"{Path.cwd()}{os.sep}", ensure_ascii=False)[:-1].encode()
                message["body"] = body.replace(here, b'"').ljust(len(body))  # its length has already been sent
            await send(message)

        await (refusal or self.app)(scope, counted, relative if _is_upload(scope) else send)

    def _refusal(self, scope: Scope) -> Response | None:
        if _CLOSED.search(scope["path"]):
            return PlainTextResponse("This page serves no files.", 403)
        if int(Headers(scope=scope).get("content-length", 0)) > _most_bytes(scope):
            return JSONResponse({"error": f"The request is larger than {_most_bytes(scope) // 2**20} MB."}, 413)
        if (
            _is_upload(scope)
            and sum(path.stat().st_size for path in self.uploads.rglob("*")) > limits.STORED_UPLOAD_BYTES
        ):
            return PlainTextResponse("The server holds too many uploads: try again later.", 507)
        return None


def _is_upload(scope: Scope) -> bool:
    return scope["path"].endswith("/upload")


def _most_bytes(scope: Scope) -> int:
    return limits.SYSTEMS * limits.UPLOAD_BYTES if _is_upload(scope) else limits.REQUEST_BYTES
