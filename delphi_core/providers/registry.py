"""Model names, and where and how each provider is reached."""

from urllib.parse import SplitResult, urlsplit

from delphi_core.errors import BadInput, suggestion
from delphi_core.providers.contract import Adapter, Provider
from delphi_core.providers.model import LOCAL, Model

DEFAULT_CONCURRENCY = 20


HOSTED = {
    "openai": Provider(
        "responses", "OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"
    ),
    "anthropic": Provider(
        "messages", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY"
    ),
    "chat": Provider("chat", "DELPHI_CHAT_BASE_URL", "", "DELPHI_CHAT_API_KEY", needs_key=False),
}


def checked_model(written: str) -> str:
    """Return a model's name in its standard spelling, or raise ValueError."""
    provider, _, model_id = (part.strip() for part in written.partition(":"))
    provider = provider.lower()
    if provider not in (*HOSTED, LOCAL) or not model_id:
        hint = suggestion(provider, [*HOSTED, LOCAL]) if model_id else ""
        raise ValueError(
            f"{written!r} is not openai:ID, anthropic:ID, chat:ID or local:REPO_OR_PATH.{hint}"
        )
    return f"{provider}:{model_id}"


def _address(model: Model) -> SplitResult:
    provider = HOSTED[model.provider]
    try:
        address = urlsplit(provider.url)
        _ = address.port  # a port is checked only when it is read
    except ValueError:
        # Python's own message may quote a password.
        raise BadInput(f"{model}: {provider.url_variable} has no valid host and port.") from None
    return address


def hosted_endpoint(model: Model) -> str:
    """The address that serves a model, without any credentials in it. Empty if none is set."""
    url = _address(model)
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl()


def require_access(model: Model) -> None:
    """Refuse a hosted model whose address or key cannot be used."""
    if model.is_local:
        return
    provider, address = HOSTED[model.provider], _address(model)
    is_one_word = provider.url.isprintable() and " " not in address.netloc
    if address.scheme not in ("http", "https") or not address.hostname or not is_one_word:
        raise BadInput(f"{model}: set {provider.url_variable} to the server's http(s) address.")
    if "@" in address.netloc:
        raise BadInput(
            f"{model}: {provider.url_variable} holds a user name or a password, which cannot be "
            f"sent. Take it out, and put the key in {provider.key_variable}."
        )
    if provider.needs_key and not provider.key:
        raise BadInput(f"{model}: set {provider.key_variable} to your API key.")
    if not (provider.key.isascii() and provider.key.isprintable()):
        raise BadInput(f"{model}: {provider.key_variable} holds characters that no key has.")


def open_hosted(model: Model) -> Adapter:
    """Each adapter is imported on first use, as its SDK takes a second or more to load."""
    require_access(model)
    provider = HOSTED[model.provider]
    if provider.api == "responses":
        from delphi_core.providers.openai_responses import ResponsesAdapter

        return ResponsesAdapter(provider)
    if provider.api == "messages":
        from delphi_core.providers.anthropic_messages import MessagesAdapter

        return MessagesAdapter(provider)
    from delphi_core.providers.chat_completions import ChatAdapter

    return ChatAdapter(provider)
