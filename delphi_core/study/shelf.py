"""The documents that a study names. Each is read once, and from its kept text if there is one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.files.document import Document, EmptyFile
from delphi_core.files.extraction import BINARY_KINDS, READABLE, extract, kind_of
from delphi_core.files.formats.first_release import read_as_first_released
from delphi_core.files.kept import FileText, KeptTexts, TextKey
from delphi_core.files.text import read_bytes
from delphi_core.formatting import abridged
from delphi_core.hashing import text_hash
from delphi_core.study.faults import Faults
from delphi_core.study.folder import NamedFile, NoSuchFile, StudyFolder
from delphi_core.study.schema import FileEntry

_MOST_NAMED = 20
_MOST_ALIKE = 3


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


class Shelf:
    """A file's faults go to `faults`. Where the study's entry is at fault, ValueError is raised."""

    def __init__(
        self, folder: StudyFolder, kept: KeptTexts, reread: Sequence[Path], faults: Faults
    ) -> None:
        self.folder = folder
        self.faults = faults
        self.warnings: list[str] = []
        self._paths_warned_of: dict[str, dict[Path, None]] = {}
        self.new_texts: list[FileText] = []
        self._kept = kept
        # A path may be given from the working directory, or as the study names it.
        self._reread = {
            path: (path if path.exists() else folder.root / path).resolve() for path in reread
        }
        self._unused_reread = set(reread)
        self._by_entry: dict[tuple[object, ...], dict[NamedFile, FileText | None]] = {}
        self._by_file: dict[tuple[Path, str, str | None], FileText | BadInput] = {}
        self._by_key: dict[TextKey, FileText] = {}
        self._from_first_release: list[str] = []

    def texts(self, entry: FileEntry) -> dict[NamedFile, FileText | None]:
        """The text of a file, or of each file in a folder; None where the file is at fault.

        A folder's files that are of an unknown kind, or have no text, are left out with a warning.
        """
        key = entry.file, entry.sheet, entry.encoding
        if key not in self._by_entry:
            self._by_entry[key] = self._texts(entry)
        return self._by_entry[key]

    def library(self, entry: FileEntry) -> dict[str, FileText]:
        """The files of a `library:` entry, by their paths from the study's folder."""
        try:
            texts = self.texts(entry)
        except NoSuchFile:
            # Folders fill up over time, but a file that is named should be there.
            if Path(entry.file).suffix and kind_of(Path(entry.file)) and entry.file[-1] != "/":
                raise
            texts = {}
        if not texts:
            self._warn_of(
                self.folder.root / entry.file,
                "this library folder is missing or has no documents. Add them, or check its name",
            )
        return {file.name: text for file, text in texts.items() if text}

    def has_shown(self, table: NamedFile) -> bool:
        """Whether a table is among the documents. Another sheet of its workbook may be."""
        real_path = table.path.resolve()
        return any(
            path == real_path
            and not (sheet and table.sheet and sheet.casefold() != table.sheet.casefold())
            for path, _, sheet in self._by_file
        )

    def wording(self, table: NamedFile) -> Callable[[str, str], str]:
        """The first release put stored values in questions. Those it asked stay as they are."""
        is_reread = self._is_reread(table.path)

        def choose(stored: str, shown: str) -> str:
            stays = not is_reread and self._kept.was_shown_by_first_release(stored)
            return stored if stays and not self._kept.was_shown(shown) else shown

        return choose

    def finish(self) -> None:
        """Say what can only be said once every file has been read."""
        if unused := sorted(map(str, self._unused_reread)):
            raise BadInput(f"--reread: the study reads no document at {_listed(unused)}.")
        for warning, paths in self._paths_warned_of.items():
            if len(paths) > _MOST_ALIKE:
                some = ", ".join(abridged([*map(str, paths)], _MOST_ALIKE))
                self._warn(f"Each of {len(paths):,} paths ({some}): {warning}.")
            else:
                self.warnings += [f"{path}: {warning}." for path in paths]
        if self._from_first_release:
            self._warn(
                f"The text of {_listed(self._from_first_release)} is kept as an earlier version "
                "read it, so that its results stay current. `delphi run --reread FILE` gives "
                "better text, and asks the panel again."
            )

    def _warn_of(self, path: Path, warning: str) -> None:
        """A register can have hundreds of folders alike, so `finish` says each thing once."""
        self._paths_warned_of.setdefault(warning, {})[path] = None

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _texts(self, entry: FileEntry) -> dict[NamedFile, FileText | None]:
        named = self.folder.find(entry.file)
        texts: dict[NamedFile, FileText | None] = {}
        unknown = []
        for file in self.folder.files(entry):
            if file.path != named and not kind_of(file.path):
                unknown.append(file.path.relative_to(named).as_posix())
            elif isinstance(text := self._once(file), FileText):
                texts[file] = text
            elif file.path != named and isinstance(text, EmptyFile):
                self._warn(f"{text} It is left out.")
            else:
                texts[file] = None
                self.faults.add(text)
        if unknown:
            self._warn(
                f"{named}: the panel is not shown {_listed(unknown)}. Save what matters as "
                f"{READABLE}."
            )
        return texts

    def _once(self, file: NamedFile) -> FileText | BadInput:
        key = file.path.resolve(), file.encoding, file.sheet
        if key not in self._by_file:
            try:
                with file.advising_on_encoding():
                    self._by_file[key] = text = self._text(file)
                for warning in text.warnings:
                    self._warn_of(file.path, warning)
            except BadInput as fault:
                self._by_file[key] = fault
        return self._by_file[key]

    def _is_reread(self, path: Path) -> bool:
        given = {one for one, real in self._reread.items() if path.resolve().is_relative_to(real)}
        self._unused_reread -= given
        return bool(given)

    def _text(self, file: NamedFile) -> FileText:
        content, kind = read_bytes(file.path), kind_of(file.path) or ""
        try:
            key = TextKey.of(
                content, kind, "" if kind in BINARY_KINDS else file.encoding, file.sheet or ""
            )
        except LookupError:
            raise BadInput(
                f"{file.path}: there is no text encoding named {file.encoding!r}."
            ) from None
        is_reread = self._is_reread(file.path)
        known = self._by_key.get(key) or self._kept.find(key)
        if known and not is_reread:
            return known
        first = None if is_reread else self._as_first_released(file, content)
        text = FileText.of(key, first or extract(file.path, content, file.encoding, file.sheet))
        if text != known:
            self.new_texts.append(text)
        self._by_key[key] = text
        return text

    def _as_first_released(self, file: NamedFile, content: bytes) -> Document | None:
        """The text that a stored result rests on, if today's would differ from it."""
        hashes = self._kept.first_release_evidence()
        first = hashes and read_as_first_released(
            file.path, content, file.encoding, self._kept.starts_first_release_evidence
        )
        if not first or text_hash(first.text) not in hashes:
            return None
        try:
            today = extract(file.path, content, file.encoding)
        except BadInput:
            return first
        if today.text == first.text:
            return None
        self._from_first_release.append(file.name)
        return Document(first.parts, today.warnings)
