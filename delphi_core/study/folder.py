"""The files that a study may name."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path


def allowed_paths(allow_path: str | Path | Iterable[str | Path]) -> list[Path]:
    """One path or several. Taken letter by letter, a single one would allow `/`."""
    several = [allow_path] if isinstance(allow_path, str | Path) else allow_path
    return [Path(path) for path in several]


class StudyFolder:
    """A study may come from someone else, so it reaches only its own folder and `allowed` ones."""

    def __init__(self, study_file: Path, allowed: Iterable[Path], encoding: str) -> None:
        self.root = study_file.parent
        self.encoding = encoding
        self.saved_at = study_file.stat().st_mtime
        self._allowed = [self.root.resolve(), *(path.resolve() for path in allowed)]

    def find(self, written: str) -> Path:
        """Return the path that a study names, or raise ValueError."""
        relative = written.replace("\\", "/")
        # Text is normalised when it is read, but file names from macOS are often decomposed.
        spellings = [self.root / unicodedata.normalize(form, relative) for form in ("NFC", "NFD")]
        try:
            path = next((spelling for spelling in spellings if spelling.exists()), None)
        except OSError as error:
            raise ValueError(f"{written[:60]!r} is not a usable path ({error.strerror})") from None
        self.admit(path or spellings[0])
        if path is None:
            raise ValueError(f"there is no file or folder {written!r}")
        return path

    def admit(self, path: Path) -> None:
        """Refuse a path that leads outside, and note when any other was saved."""
        try:
            target = path.resolve()
        except RuntimeError:
            raise ValueError(f"{path} is a loop of links") from None
        if not any(target.is_relative_to(folder) for folder in self._allowed):
            raise ValueError(
                f"{path} lies outside the study's folder. To allow it, pass "
                f"--allow-path {target.parent}"
            )
        if target.exists():
            self.saved_at = max(self.saved_at, target.stat().st_mtime)
