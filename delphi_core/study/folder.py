"""The files that a study may name."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from delphi_core.files import workbook
from delphi_core.files.tables import Table, read_table
from delphi_core.files.text import WrongEncoding
from delphi_core.study.schema import FileEntry

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")


class NoSuchFile(ValueError):
    """A study names a path under its folder at which there is nothing."""


@dataclass(frozen=True)
class NamedFile:
    """A file that a study names, and how to read it."""

    path: Path
    # From the study's folder.
    name: str
    encoding: str
    sheet: str | None = None

    @contextmanager
    def advising_on_encoding(self) -> Iterator[None]:
        """`--encoding` would also apply to the study and its other files, and garble them."""
        try:
            yield
        except WrongEncoding as error:
            remedy = f"{{file: {self.name}, encoding: cp1252}} in the study (or utf-16, say)"
            raise WrongEncoding(error.path, error.encoding, remedy) from None

    def table(self, required: Collection[str]) -> Table:
        with self.advising_on_encoding():
            return read_table(
                self.path, required=required, encoding=self.encoding, sheet=self.sheet
            )


def _is_litter(name: str) -> bool:
    """Hidden files, and the backups and locks that editors leave."""
    return name.startswith((".", "~$", "#")) or name.endswith("~") or name.lower() in _SYSTEM_FILES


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
            raise NoSuchFile(f"there is no file or folder {written!r}")
        return path

    def named(self, entry: FileEntry) -> NamedFile:
        """The one file that an entry names."""
        return self._named(self.find(entry.file), entry)

    def files(self, entry: FileEntry) -> list[NamedFile]:
        """The file that an entry names, or all the files under the folder that it names."""
        path = self.find(entry.file)
        paths = self._walk(path, set()) if path.is_dir() else [path]
        return [self._named(one, entry) for one in paths]

    def _named(self, path: Path, entry: FileEntry) -> NamedFile:
        if entry.sheet and path.suffix.lower() not in workbook.SUFFIXES:
            raise ValueError(f"{path} is not a workbook, so it has no sheet {entry.sheet!r}")
        route = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        name = unicodedata.normalize("NFC", route.as_posix())
        return NamedFile(path, name, entry.encoding or self.encoding, entry.sheet)

    def _walk(self, folder: Path, seen: set[Path]) -> Iterator[Path]:
        if folder.resolve() in seen:
            return
        seen.add(folder.resolve())
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            raise ValueError(f"{folder}: {error.strerror}") from None
        for path in paths:
            if not _is_litter(path.name):
                self.admit(path)
                yield from self._walk(path, seen) if path.is_dir() else [path]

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
