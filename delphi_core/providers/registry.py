"""Model names, and where and how each provider is reached."""

import re
from collections.abc import Callable
from urllib.parse import SplitResult, urlsplit

from delphi_core.errors import BadInput, suggestion
from delphi_core.providers.clouds import require_cloud_credentials
from delphi_core.providers.contract import Adapter, Provider, variable
from delphi_core.providers.model import LOCAL, Model

DEFAULT_CONCURRENCY = 20
_NAMED_SERVER = re.compile(r"chat@[a-z0-9][a-z0-9_-]*")
_REGION = re.compile(r"[a-z0-9-]+")


def _chat_server(name: str) -> Provider:
    stem = f"DELPHI_{name.upper().replace('-', '_')}"
    return Provider("chat", f"{stem}_BASE_URL", (f"{stem}_API_KEY",))


def _vertex_url(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com/v1"
    return f"https://{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com/v1"


HOSTED = {
    "openai": Provider(
        "openai",
        "OPENAI_BASE_URL",
        ("OPENAI_API_KEY",),
        needs_key=True,
        default_url=lambda _: "https://api.openai.com/v1",
        price_list="openai",
    ),
    "anthropic": Provider(
        "anthropic",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY",),
        needs_key=True,
        default_url=lambda _: "https://api.anthropic.com",
        price_list="anthropic",
    ),
    "azure": Provider(
        "azure",
        "AZURE_OPENAI_ENDPOINT",
        ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
        needs_key=True,
        required_variables=("OPENAI_API_VERSION",),
        price_list="azure",
    ),
    "bedrock": Provider(
        "bedrock",
        "ANTHROPIC_BEDROCK_BASE_URL",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        default_url=lambda region: f"https://bedrock-runtime.{region}.amazonaws.com",
        region_variables=("AWS_REGION", "AWS_DEFAULT_REGION"),
        price_list="aws",
    ),
    "vertex": Provider(
        "vertex",
        "ANTHROPIC_VERTEX_BASE_URL",
        default_url=_vertex_url,
        region_variables=("CLOUD_ML_REGION",),
        required_variables=("ANTHROPIC_VERTEX_PROJECT_ID",),
        price_list="google",
    ),
    "chat": _chat_server("chat"),
}


def provider_of(model: Model) -> Provider:
    return HOSTED.get(model.provider) or _chat_server(model.provider.removeprefix("chat@"))


def checked_model(written: str) -> str:
    """Return a model's name in its standard spelling, or raise ValueError."""
    provider, _, model_id = (part.strip() for part in written.partition(":"))
    provider = provider.lower()
    is_named_server = _NAMED_SERVER.fullmatch(provider) and not model_id.startswith("//")
    if not model_id or not (provider in (*HOSTED, LOCAL) or is_named_server):
        hint = suggestion(provider, [*HOSTED, LOCAL]) if model_id else ""
        if model_id and provider.startswith("chat@"):
            hint = " NAME is made of letters, digits, - and _."
        raise ValueError(
            f"{written!r} is not openai:ID, anthropic:ID, azure:DEPLOYMENT, bedrock:ID, vertex:ID, "
            f"chat:ID, chat@NAME:ID or local:REPO_OR_PATH.{hint}"
        )
    return f"{provider}:{model_id}"


def check_effort(model: Model) -> None:
    """Raise ValueError for an effort that no model of this provider takes."""
    if model.effort and model.is_local:
        raise ValueError("a local model takes no effort")
    if model.effort in ("none", "minimal") and model.provider in ("anthropic", "bedrock", "vertex"):
        raise ValueError("Claude's effort is low, medium, high, xhigh or max")


def _address(model: Model) -> SplitResult:
    provider = provider_of(model)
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


def _require_variables(model: Model) -> None:
    provider, address = provider_of(model), _address(model)
    if provider.region_variables and not _REGION.fullmatch(provider.region):
        raise BadInput(f"{model}: set {provider.region_variables[0]} to the id of your region.")
    is_one_word = provider.url.isprintable() and " " not in address.netloc
    if address.scheme not in ("http", "https") or not address.hostname or not is_one_word:
        raise BadInput(f"{model}: set {provider.url_variable} to the server's http(s) address.")
    if "@" in address.netloc:
        advice = f", and put the key in {provider.key_variable}" if provider.key_variables else ""
        raise BadInput(
            f"{model}: {provider.url_variable} holds a user name or a password, which cannot be "
            f"sent. Take it out{advice}."
        )
    if provider.needs_key and not provider.key:
        raise BadInput(f"{model}: set {provider.key_variable} to your API key.")
    if not (provider.key.isascii() and provider.key.isprintable()):
        raise BadInput(f"{model}: {provider.key_variable} holds characters that no key has.")
    if missing := [name for name in provider.required_variables if not variable(name)]:
        raise BadInput(f"{model}: set {' and '.join(missing)}.")


def require_access(model: Model) -> None:
    """Refuse a hosted model whose address, credentials or extra are missing or cannot be used."""
    if not model.is_local:
        _require_variables(model)
        require_cloud_credentials(model, provider_of(model))


def open_hosted(model: Model) -> Adapter:
    require_access(model)
    return adapter_type(model)(provider_of(model))


def adapter_type(model: Model) -> Callable[[Provider], Adapter]:
    """Each adapter is imported on first use, as its SDK takes a second or more to load."""
    provider = provider_of(model)
    if provider.client == "openai":
        from delphi_core.providers.openai_responses import ResponsesAdapter

        return ResponsesAdapter
    if provider.client in ("chat", "azure"):
        from delphi_core.providers.chat_completions import ChatAdapter

        return ChatAdapter
    from delphi_core.providers.anthropic_messages import MessagesAdapter

    return MessagesAdapter
