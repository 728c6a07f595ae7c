"""LibreTranslate's HTTP API, served beside the page. See docs/http.md."""

from mt.demo.api.endpoints import routes

__all__ = ["routes"]
