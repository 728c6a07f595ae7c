"""Putting the page together, and serving it."""

import errno
import ipaddress
import os
import signal
import socket
import tempfile
from pathlib import Path

import torch

from mt.console import say
from mt.demo.limits import QUEUE
from mt.demo.model_registry import ModelRegistry
from mt.errors import UserError


def serve(
    models: list[str], host: str, port: int, share: bool, auth: tuple[str, str] | None, device: str | None
) -> None:
    loopback = check_address(host, port)
    torch.set_num_threads(1)  # a sentence is too little work to split, and two visitors can then go at once
    registry = ModelRegistry(models, public=share or not loopback, device=device)
    _announce(registry, auth)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are removed then too
    here = Path.cwd() if os.access(".", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="uploads-", dir=here, ignore_cleanup_errors=True) as uploads:
        os.environ |= {"GRADIO_TEMP_DIR": uploads, "GRADIO_ANALYTICS_ENABLED": "False"}
        # Even with monitoring off, Gradio would keep 10,000 requests and tabulate them again after each one.
        os.environ |= {"GRADIO_ANALYTICS_MAX_EVENTS": str(4 * QUEUE), "GRADIO_ANALYTICS_CACHE_FREQUENCY": str(10**9)}
        from mt.demo.page import launch  # Gradio is slow to import, so only once the rest has proved sound

        page = launch(registry, Path(uploads), host, port, share, auth)
        say(f"Open {page.local_url}  (Ctrl-C stops the server)")
        if share:
            failed = "The public link could not be made. The page goes on at the address above."
            say(f"Public link: {page.share_url}" if page.share_url else failed)
        page.block_thread()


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
    if registry.public:
        who = "with the password" if auth else "who can reach it (--auth asks for a password)"
        say(f"This page is open to anyone {who}. It offers the built-in examples, these models, and nothing else:")
    for direction in registry.offers():
        try:
            default = registry.api_default(direction)
        except UserError:
            if registry.public:
                raise
            continue  # the direction's only run is damaged, and has been named
        for name in registry.labels(direction) if registry.public else [default.name]:
            folder = registry.offer(direction, name).folder
            origin = name if name == "bundled" else registry.originals.get(folder, folder)
            say(f"  {direction}: {origin}, on {registry.translator(direction, name).device}")
