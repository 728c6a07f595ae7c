"""app.py, with a tunnel that reaches nowhere. It fails unless a file named `tunnel-works` exists.

The variable UPLOAD_SECONDS shortens that limit.
"""

import os
import sys
from pathlib import Path

from mt.cli import main
from mt.demo import limits, server

open_tunnel = server.open_tunnel


def setup_tunnel(**_):
    if not Path("tunnel-works").exists():
        raise ConnectionError
    return "http://shared.example"


def open_mock_tunnel(page):
    import gradio.networking  # only now, as in app.py: the server prepares for that import

    gradio.networking.setup_tunnel = setup_tunnel
    open_tunnel(page)


if __name__ == "__main__":
    server.open_tunnel = open_mock_tunnel
    limits.UPLOAD_SECONDS = int(os.getenv("UPLOAD_SECONDS", limits.UPLOAD_SECONDS))
    sys.exit(main(command="demo"))
