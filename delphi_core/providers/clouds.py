"""Bedrock and Vertex: their extras, and credentials that their own libraries find."""

from delphi_core.errors import BadInput
from delphi_core.providers.contract import Provider
from delphi_core.providers.model import Model
from delphi_core.providers.redaction import without_secrets


def require_cloud_credentials(model: Model, provider: Provider) -> None:
    try:
        if provider.client == "bedrock":
            _require_aws(model, provider)
        elif provider.client == "vertex":
            _require_google(model)
    except ImportError:
        raise BadInput(
            f"{model} needs an extra. In your clone, run: pip install '.[{provider.client}]'"
        ) from None


def _require_aws(model: Model, provider: Provider) -> None:
    import boto3

    try:
        if provider.key or boto3.Session(region_name=provider.region).get_credentials():
            return
        cause = "none were found"
    except credential_errors(provider) as error:
        cause = without_secrets(str(error), provider)
    raise BadInput(
        f"{model}: no usable AWS credentials ({cause}). Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
        f"AWS_SECRET_ACCESS_KEY, or {provider.key_variable}."
    )


def _require_google(model: Model) -> None:
    import google.auth
    from google.auth.exceptions import GoogleAuthError

    try:
        google.auth.default()
    except GoogleAuthError:
        # Google's message quotes the variable, into which people paste the key itself.
        raise BadInput(
            f"{model}: no usable Google credentials. Set GOOGLE_APPLICATION_CREDENTIALS to the "
            "path of a credentials file, or run gcloud auth application-default login."
        ) from None


def credential_errors(provider: Provider) -> tuple[type[Exception], ...]:
    """What a cloud's library raises, through the SDK, when it cannot sign a request."""
    if provider.client == "bedrock":
        from botocore.exceptions import BotoCoreError, ClientError

        # A RuntimeError is how it reports temporary credentials that have expired.
        return BotoCoreError, ClientError, RuntimeError
    if provider.client == "vertex":
        from google.auth.exceptions import GoogleAuthError

        return (GoogleAuthError,)
    return ()
