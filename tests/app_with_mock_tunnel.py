"""app.py, with a tunnel that reaches nowhere. It fails unless a file named `tunnel-works` exists."""

import sys
from pathlib import Path

from mt.cli import main


def setup_tunnel(**_):
    if not Path("tunnel-works").exists():
        raise ConnectionError
    return "https://shared.example"


if __name__ == "__main__":
    import gradio.networking

    gradio.networking.setup_tunnel = setup_tunnel
    sys.exit(main(command="demo"))
