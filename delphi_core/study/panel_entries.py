"""The panels of a study file: `panel`, and each of `panels` laid over it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from delphi_core.errors import BadInput, suggestion
from delphi_core.files.text import key_name, tidy
from delphi_core.files.yaml_file import YamlFile
from delphi_core.grouping import grouped
from delphi_core.study.schema import FileEntry, PanelEntry, StudyEntry


@dataclass(frozen=True)
class WrittenPanel:
    """`entry` has every key, be it the panel's own or inherited."""

    entry: PanelEntry
    document: YamlFile
    # As the file spells it. None for the default panel.
    name: str | None = None
    own_keys: Collection[str] = ()

    def steps(self, key: str) -> list[str]:
        """Where the key is written."""
        return ["panels", self.name, key] if self.name and key in self.own_keys else ["panel", key]

    def error(self, key: str, cause: str) -> BadInput:
        """For a key that does not go with the panel's others, or with its quantities."""
        if self.name is None or key in self.own_keys:
            return self.document.error(self.steps(key), cause)
        return self.document.error(
            ["panels", self.name],
            f"it takes {key} from panel, but: {cause}. Give it its own, or write {key}: null",
        )


def written_panels(document: YamlFile, study: StudyEntry) -> dict[str | None, WrittenPanel]:
    """By name. A key with no value goes back to its default, and not to that of `panel`."""
    panels: dict[str | None, WrittenPanel] = {None: WrittenPanel(study.panel, document)}
    spellings = set()
    for written in document.keys(["panels"]):
        name = tidy(written.strip())
        if not (name and name.isprintable() and len(name) <= 200):
            cause = "a panel's name is one line of at most 200 characters"
            raise document.error(["panels", written], cause)
        if key_name(name) in spellings:
            raise document.error(["panels", written], f"duplicate panel {name!r}")
        spellings.add(key_name(name))
        own = study.panels.get(name, PanelEntry())
        keys = {*map(key_name, document.keys(["panels", written]))} & {*PanelEntry.model_fields}
        entry = study.panel.model_copy(update={key: getattr(own, key) for key in keys})
        if entry.pool != "cooke" and "cooke" not in keys:
            entry = entry.model_copy(update={"cooke": None})
        panels[name] = WrittenPanel(entry, document, written, keys)
    return panels


def sharing_humans(
    panels: Mapping[str | None, WrittenPanel],
) -> dict[FileEntry, list[str | None]]:
    """Each table of people, with the names of the panels that it serves."""
    return grouped(
        (table.model_copy(update={"file": str(Path(table.file))}), name)
        for name, panel in panels.items()
        if (table := panel.entry.humans)
    )


def panel_called(spelling: str, names: Collection[str | None]) -> str:
    """The panel's own name, whatever the letter case. Raises `ValueError` if there is none."""
    if spelling in names:
        return spelling
    known = {key_name(name): name for name in names if name}
    if key_name(spelling) not in known:
        listed = f" The panels: {', '.join(known.values())}." if known else " Add it under panels:."
        hint = suggestion(spelling, known.values()) or listed
        raise ValueError(f"there is no panel {spelling!r}.{hint}")
    return known[key_name(spelling)]
