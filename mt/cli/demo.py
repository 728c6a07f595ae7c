"""Open the page that translates, evaluates and shows training curves."""

import argparse
import os

from mt.cli.arguments import add_device, number


def _credentials(text: str) -> tuple[str, str]:
    user, _, password = text.partition(":")
    if not (user and password):
        raise argparse.ArgumentTypeError("write USER:PASSWORD")
    return user, password


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", nargs="+", action="extend", default=[], metavar="M", help="folders, bundled or Hugging Face names")
    add("--host", default=os.getenv("GRADIO_SERVER_NAME", "127.0.0.1"), help="(default: %(default)s)")
    add(
        "--port",
        type=number(int, 1, 65535),
        default=os.getenv("GRADIO_SERVER_PORT", "7860"),
        help="(default: %(default)s)",
    )
    add("--share", action="store_true", help="also make a public Gradio link")
    add("--auth", type=_credentials, metavar="USER:PASSWORD", help="ask for this login, on the page and the API")
    add_device(parser)


def run(options: argparse.Namespace) -> None:
    from mt.demo.server import serve

    serve(options.model, options.host, options.port, options.share, options.auth, options.device)
