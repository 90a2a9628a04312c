"""A stand-in at a fixed address, since a model's endpoint is part of every fingerprint."""

import json
import math
import os
import socket
import zlib
from contextlib import contextmanager, suppress
from unittest.mock import patch

from tests.loopback import ModelServer, answer
from tests.project import eventually

PORT = 28431


def steady(call):
    """A valid reply that outlasts a change in the prompts' wording."""
    if call.is_mediator:
        return None
    share = zlib.crc32(json.dumps([call.question, call.role, call.round]).encode()) % 400 / 1000
    if "days" not in call.question:
        return answer(0.1 + share)
    middle = math.floor(20 + 30 * share)
    return answer(middle, middle - 5, middle + 8)


def _listen():
    """Nothing while another test holds the port."""
    with suppress(OSError):
        return socket.create_server(("127.0.0.1", PORT))


@contextmanager
def fixed_server():
    server = ModelServer(steady)
    server._socket.close()
    server._socket, server.url = eventually(_listen), f"http://127.0.0.1:{PORT}"
    with server, patch.dict(os.environ, server.environment):
        yield server
