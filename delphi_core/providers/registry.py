"""Model names, and where and how each provider is reached. Adapters are imported on first use."""

import os
from dataclasses import dataclass
from importlib import import_module
from urllib.parse import urlsplit

from delphi_core.errors import BadInput, suggestion
from delphi_core.providers.contract import Adapter

LOCAL = "local"
DEFAULT_CONCURRENCY = 20


@dataclass(frozen=True)
class Provider:
    adapter: str
    url_variable: str
    default_url: str
    key_variable: str
    needs_key: bool = True

    @property
    def url(self) -> str:
        return (os.environ.get(self.url_variable) or self.default_url).strip().rstrip("/")

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()


HOSTED = {
    "openai": Provider(
        "openai_responses", "OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"
    ),
    "anthropic": Provider(
        "anthropic_messages", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY"
    ),
    "chat": Provider(
        "chat_completions", "DELPHI_CHAT_BASE_URL", "", "DELPHI_CHAT_API_KEY", needs_key=False
    ),
}


def split_model(model: str) -> tuple[str, str]:
    """Return the provider and the model's own id."""
    provider, _, model_id = model.partition(":")
    return provider, model_id


def checked_model(written: str) -> str:
    """Return a model's name in its standard spelling, or raise ValueError."""
    provider, model_id = (part.strip() for part in split_model(written))
    provider = provider.lower()
    if provider not in (*HOSTED, LOCAL) or not model_id:
        hint = suggestion(provider, [*HOSTED, LOCAL]) if model_id else ""
        raise ValueError(
            f"{written!r} is not openai:ID, anthropic:ID, chat:ID or local:REPO_OR_PATH.{hint}"
        )
    return f"{provider}:{model_id}"


def is_local(model: str) -> bool:
    return split_model(model)[0] == LOCAL


def hosted_endpoint(model: str) -> str:
    """The address that serves a model, without any credentials in it. Empty if none is set."""
    url = urlsplit(HOSTED[split_model(model)[0]].url)
    return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl()


def require_access(model: str) -> None:
    """Refuse a hosted model whose address or key is not set."""
    provider = HOSTED[split_model(model)[0]]
    if urlsplit(provider.url).scheme not in ("http", "https"):
        raise BadInput(f"{model}: set {provider.url_variable} to the server's http(s) address.")
    if provider.needs_key and not provider.key:
        raise BadInput(f"{model}: set {provider.key_variable} to your API key.")
    if not (provider.key.isascii() and provider.key.isprintable()):
        raise BadInput(f"{model}: {provider.key_variable} holds characters that no key has.")


def open_hosted(model: str) -> Adapter:
    require_access(model)
    provider_name, model_id = split_model(model)
    provider = HOSTED[provider_name]
    module = import_module(f"delphi_core.providers.{provider.adapter}")
    adapter: Adapter = module.Adapter(provider, model_id)
    return adapter
