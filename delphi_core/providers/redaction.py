"""Keeps credentials out of what a server says, as some quote the request that they turn down."""

from typing import TYPE_CHECKING
from urllib.parse import unquote_plus, urlsplit

from delphi_core.providers.contract import Provider, variable

if TYPE_CHECKING:
    from httpx2 import Response

_AWS_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_TELLING_WORDS = ("auth", "key", "token", "secret")
# Anything shorter is a placeholder such as `none`, and may be a word of the message.
_SHORTEST_SECRET = 6


def without_secrets(text: str, provider: Provider, response: "Response | None" = None) -> str:
    """The headers that were sent hold what no variable does: tokens from a role or a key file."""
    sent = response.request.headers.items() if response else ()
    secrets = {provider.key, *map(variable, _AWS_VARIABLES)} | {
        value.removeprefix("Bearer ")
        for name, value in sent
        if any(word in name.lower() for word in _TELLING_WORDS)
    }
    for name, _, value in (part.partition("=") for part in urlsplit(provider.url).query.split("&")):
        if name != "api-version":
            secrets |= {value, unquote_plus(value)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return " ".join(text.split())
