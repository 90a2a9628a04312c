"""What a flow needs when a worker runs it, far from the user's working directory."""

from pathlib import Path

from prefect.context import FlowRunContext

from delphi_core.errors import BadInput


def is_deployed() -> bool:
    """Whether a deployment started this very flow run. A call from another flow is not that."""
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.deployment_id)


def require_absolute(**paths: str | None) -> None:
    """A worker's own directory is temporary, and a journal lost there is paid for again."""
    for parameter, path in paths.items():
        if path is not None and not Path(path).is_absolute():
            raise BadInput(f"{parameter}: a deployment needs an absolute path, not {path!r}.")
