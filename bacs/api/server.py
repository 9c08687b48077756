"""Serving the application under uvicorn."""

import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from bacs.errors import BacsError


def listen(host: str, port: int) -> socket.socket:
    """Taking the port first means that a clash is found before any other work is done."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BacsError(f"Port {port} is already in use. Stop what uses it, or choose another port.") from None
        raise BacsError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another host or port.") from None
    # asyncio sets this only on sockets that it made. Without it, each reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    """Serve from a thread, which leaves signals and the order of shutting down to the caller."""
    config = uvicorn.Config(app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="api")
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
