"""Putting the page together, and serving it."""

import errno
import ipaddress
import os
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from mt.console import say
from mt.demo.limits import QUEUE
from mt.demo.model_registry import ModelRegistry
from mt.errors import UserError

if TYPE_CHECKING:
    import gradio as gr


def serve(
    models: list[str], host: str, port: int, share: bool, auth: tuple[str, str] | None, device: str | None
) -> None:
    loopback = check_address(host, port)
    torch.set_num_threads(1)  # a sentence is too little work to split, and two visitors can then go at once
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the temporary files are removed then too
    registry = ModelRegistry(models, public=share or not loopback, device=device)
    _announce(registry, auth)
    here = Path.cwd() if os.access(".", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="uploads-", dir=here, ignore_cleanup_errors=True) as uploads:
        os.environ |= {"GRADIO_TEMP_DIR": uploads, "GRADIO_ANALYTICS_ENABLED": "False"}
        # Even with monitoring off, Gradio would keep 10,000 requests and tabulate them again after each one.
        os.environ |= {"GRADIO_ANALYTICS_MAX_EVENTS": str(4 * QUEUE), "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(10**9)}
        with _without_proxies():
            from mt.demo.page import launch  # Gradio is slow to import, so only once the rest has proved sound

            page = launch(registry, Path(uploads), host, port, auth)
        say(f"Open {page.local_url}  (Ctrl-C stops the server)")
        if share:
            open_tunnel(page)
        page.block_thread()


@contextmanager
def _without_proxies() -> Iterator[None]:
    """Gradio starts by calling itself, which a proxy would refuse, and a SOCKS proxy even fails its import.

    Downloads and the tunnel come later, and do use the proxy.
    """
    before = os.environ.get("no_proxy")
    os.environ["no_proxy"] = "*"
    try:
        yield
    finally:
        del os.environ["no_proxy"]
        if before is not None:
            os.environ["no_proxy"] = before


def open_tunnel(page: "gr.Blocks") -> None:
    """Make a public link. `launch(share=True)` would also make the page depend on a script from Gradio's host."""
    from gradio import networking

    try:
        link = networking.setup_tunnel(
            local_host=page.server_name,
            local_port=page.server_port,
            share_token=page.share_token,
            share_server_address=None,
            share_server_tls_certificate=None,
        )
    except Exception as error:  # of the network, of the download of the tunnel's program, or of that program
        cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
        say(f"The public link could not be made ({cause}). The page goes on at the address above.")
    else:
        say(f"Public link: https://{link.partition('://')[2]}")


def check_address(host: str, port: int) -> bool:
    """Make sure that the port is free, and return whether only this machine can reach the address."""
    try:
        family, *_, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use: stop the program that has it, or choose another with --port."
            ) from None
        raise UserError(f"Cannot listen on {host}:{port}: choose another --host or --port.") from error
    return ipaddress.ip_address(address[0]).is_loopback


def _announce(registry: ModelRegistry, auth: tuple[str, str] | None) -> None:
    """Load and list each direction's default, which the APIs keep from now on; on a public page, every model."""
    if registry.public:
        who = "with the password" if auth else "who can reach it (--auth asks for a password)"
        say(f"This page is open to anyone {who}. It offers the built-in examples, these models, and nothing else:")
    devices: dict[Path, str] = {}
    for direction, offers in registry.offers().items():
        try:
            # A transformers model may have dozens of directions. Only the first is loaded before it is asked for.
            is_loaded = offers[0].info is None and offers[0].folder in devices
            default = offers[0] if is_loaded else registry.offer(direction, registry.api_default(direction).name)
        except UserError:
            if registry.public:
                raise
            continue  # the direction's only run is damaged, and has been named
        for offer in offers if registry.public else [default]:
            if offer.folder not in devices:
                devices[offer.folder] = registry.translator(direction, offer.name).device
            is_own = offer.info and offer.name != "bundled"
            origin = registry.originals.get(offer.folder, offer.folder) if is_own else offer.name
            say(f"  {direction}: {origin}, on {devices[offer.folder]}")
