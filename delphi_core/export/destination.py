"""Where an output file goes, and how it gets there whole or not at all."""

import re
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.files.tables import read_table
from delphi_core.files.text import MAX_FILE_BYTES
from delphi_core.study.people import percentile_columns


def default_file(study: str, what: str, suffix: str) -> Path:
    """In the working directory, whatever the study is called."""
    stem = re.sub(r"[^\w-]+", "-", study).strip("-")[:100] or "study"
    return Path(f"{stem}-{what}.{suffix}")


def format_of(path: Path, formats: Collection[str]) -> str:
    """A file's suffix names its format, which also keeps a study or a warehouse from harm."""
    suffix = path.suffix.casefold().removeprefix(".")
    if suffix not in formats:
        raise BadInput(f"{path}: end the file's name in .{' or .'.join(formats)}.")
    return suffix


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft, which takes the place of `path` if nothing goes wrong."""
    if path.is_dir():
        raise BadInput(f"{path}: this is a folder. Name a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        draft.touch()
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def refuse_to_lose_answers(path: Path, encoding: str) -> None:
    """People's answers may exist nowhere else, so a table is replaced only if it has none."""
    if not path.is_file() or not 0 < path.stat().st_size <= MAX_FILE_BYTES:
        return
    for required in (("quantity", "expert"), ()):
        try:
            table = read_table(path, required=required, encoding=encoding)
        except BadInput:
            continue
        is_an_export = {"elicitation_id", "result_id"} & {*table.columns}
        if is_an_export or not {"quantity", "expert"} <= {*table.columns}:
            return
        answers = [name for name in table.columns if name not in ("quantity", "expert", "round")]
        with suppress(BadInput):
            answers = [*percentile_columns(table), "rationale"]
        if any(str(row.cells.get(name, "")).strip() for row in table.rows for name in answers):
            raise BadInput(f"{path} holds people's answers, so it is kept. Name another with -o.")
        return
    raise BadInput(
        f"{path} cannot be read, and may hold people's answers. Delete it, or name another with -o."
    )
