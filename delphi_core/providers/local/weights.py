"""Finds, downloads, converts and hashes a local model's weights, once."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from delphi_core.errors import BadInput, DelphiError
from delphi_core.hashing import text_hash

_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(/(?P<file>.+\.gguf))?")
_PREFERRED_QUANTISATIONS = ("q8_0", "q4_k_m", "")
_SETTINGS_FILES = ["*.json", "merges.txt", "*.jinja"]


@dataclass(frozen=True)
class Weights:
    gguf: Path
    # Of the published files, so that a change to the converter makes nothing stale.
    sha256: str


def is_hub_name(name: str) -> bool:
    found = _HUB_NAME.fullmatch(name)
    return bool(found) and not (found and found["repository"].endswith(".gguf"))


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "scalable-delphi"


def _index_file(name: str) -> Path:
    return _cache() / f"{text_hash(name)[:32]}.json"


def _source_files(source: Path) -> list[Path]:
    return sorted(source.glob("model*.safetensors")) if source.is_dir() else [source]


def _stamp(source: Path) -> list[list[int]]:
    stats = [file.stat() for file in _source_files(source) if file.exists()]
    return [[stat.st_size, stat.st_mtime_ns] for stat in stats]


def prepared_weights(name: str) -> Weights | None:
    """Weights that are ready on this machine. `name` is a hub name or an absolute path."""
    if not _index_file(name).exists():
        return None
    entry = json.loads(_index_file(name).read_bytes())
    unchanged = is_hub_name(name) or entry["stamp"] == _stamp(Path(name))
    gguf = Path(entry["gguf"])
    return Weights(gguf, entry["sha256"]) if unchanged and gguf.exists() else None


def prepare_weights(name: str, tell: Callable[[str], None]) -> Weights:
    from filelock import FileLock

    _cache().mkdir(parents=True, exist_ok=True)
    with FileLock(_index_file(name).with_suffix(".lock")):
        if ready := prepared_weights(name):
            return ready
        tell(f"Preparing {name}; this happens once.")
        source = _download(name) if is_hub_name(name) else Path(name)
        sha256 = _hash(name, source)
        gguf = _converted(name, source, sha256) if source.is_dir() else source
        draft = _index_file(name).with_suffix(".part")
        draft.write_text(json.dumps({"gguf": str(gguf), "sha256": sha256, "stamp": _stamp(source)}))
        draft.replace(_index_file(name))
        return Weights(gguf, sha256)


def _hash(name: str, source: Path) -> str:
    digests = []
    for file in _source_files(source):
        with file.open("rb") as stream:
            if file == source and stream.peek(4)[:4] != b"GGUF":
                raise BadInput(f"local:{name}: this is not a GGUF file.")
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    if not digests:
        raise BadInput(f"local:{name}: there are no safetensors weights here. Name a GGUF file.")
    return digests[0] if len(digests) == 1 else text_hash("".join(digests))


def _require_convertible(name: str, folder: Path) -> None:
    from delphi_core.providers.local.convert import unsupported

    if obstacle := unsupported(folder):
        raise BadInput(f"local:{name}: cannot convert it, as {obstacle}. Name a GGUF build of it.")


def _converted(name: str, folder: Path, sha256: str) -> Path:
    from delphi_core.providers.local.convert import convert

    _require_convertible(name, folder)
    target = _cache() / f"{sha256[:32]}.gguf"
    if not target.exists():
        draft = _index_file(name).with_suffix(".converting")
        convert(folder, draft)
        draft.replace(target)
    return target


def choose_gguf(name: str, files: list[str]) -> str | None:
    """A repository's 8-bit build, else its usual 4-bit one, else its only one."""
    builds = [file for file in files if file.endswith(".gguf") and "mmproj" not in file]
    for quantisation in _PREFERRED_QUANTISATIONS:
        if len(matches := [file for file in builds if quantisation in file.lower()]) == 1:
            return matches[0]
    if builds:
        raise BadInput(f"local:{name}: name one of its files, as in local:{name}/{builds[0]}.")
    return None


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    found = _HUB_NAME.fullmatch(name)
    assert found
    repository = found["repository"]
    try:
        if file := found["file"] or choose_gguf(name, hub.list_repo_files(repository)):
            return Path(hub.hf_hub_download(repository, file))
        # The settings come first, so that gigabytes are not fetched only to be refused.
        folder = Path(hub.snapshot_download(repository, allow_patterns=_SETTINGS_FILES))
        _require_convertible(name, folder)
        return Path(hub.snapshot_download(repository, allow_patterns=["model*.safetensors"]))
    except BadInput:
        raise
    except Exception as error:  # the hub's client raises errors of several unrelated families
        cause = str(error).strip().partition("\n")[0]
        raise DelphiError(f"local:{name}: cannot fetch it from the model hub ({cause})") from None
