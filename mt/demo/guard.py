"""Limits that apply before Gradio sees a request."""

import re
from pathlib import Path

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mt.demo import limits

# The page hands out no file from disk, so nobody can fetch an upload. The rest are Gradio features it does not use.
_CLOSED = re.compile(r"/(file[=/]|proxy=|deep_link|process_recording|profiling|run-history|(undo-)?vibe-)")


class Guard:
    def __init__(self, app: ASGIApp, uploads: Path) -> None:
        self.app, self.uploads = app, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        if _CLOSED.search(scope["path"]):
            return PlainTextResponse("This page serves no files.", 403)
        headers, uploading = Headers(scope=scope), scope["path"].endswith("/upload")
        if "transfer-encoding" in headers:
            return PlainTextResponse("State the request's length.", 411)
        most = limits.SYSTEMS * limits.UPLOAD_BYTES if uploading else limits.REQUEST_BYTES
        if int(headers.get("content-length", 0)) > most:
            return PlainTextResponse(f"The request is larger than {most // 2**20} MB.", 413)
        if uploading and sum(path.stat().st_size for path in self.uploads.rglob("*")) > limits.STORED_UPLOAD_BYTES:
            return PlainTextResponse("The server holds too many uploads: try again later.", 507)
        return None
