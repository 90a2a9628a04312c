import json
import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa


@pytest.fixture(scope="session")
def private_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture(scope="session")
def private_pem(private_key):
    return private_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


@pytest.fixture
def server(server, private_pem, tmp_path_factory, monkeypatch):
    """With a made-up Google key that it exchanges itself. Any other host fails the test."""
    account = {
        "type": "service_account",
        "project_id": "trial",
        "client_email": "panel@trial.invalid",
        "private_key": private_pem,
        "token_uri": f"{server.url}/token",
    }
    key_file = tmp_path_factory.mktemp("google") / "key.json"
    key_file.write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(key_file))

    strangers, resolve, connect = [], socket.getaddrinfo, socket.socket.connect

    def checked(host):
        if host != "127.0.0.1":
            strangers.append(host)
            raise OSError(f"{host} is not loopback")
        return host

    monkeypatch.setattr(socket, "getaddrinfo", lambda h, *a, **k: resolve(checked(h), *a, **k))
    monkeypatch.setattr(socket.socket, "connect", lambda s, to: connect(s, (checked(to[0]), to[1])))
    yield server
    assert not strangers
