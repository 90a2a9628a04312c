"""Reads DOCX and PPTX with anydoc, after writing into the text what anydoc would pass over."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delphi_core.errors import BadInput
from delphi_core.files.document import Document, Part, numbered, pipe_table, unread_pictures
from delphi_core.files.text import unpacked

if TYPE_CHECKING:
    import anydoc

_SPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "a": "http://schemas.openxmlformats.org/drawingml/2006/main",
    "p": "http://schemas.openxmlformats.org/presentationml/2006/main",
    "wp": "http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing",
}
_W = f"{{{_SPACES['w']}}}"
_IS_ON = "[not(@w:val='0' or @w:val='false' or @w:val='off')]"
# Six square inches, in the file's unit. A smaller picture is taken for a logo.
_IS_LARGE = f"[@cx * @cy > {6 * 914_400**2}]"
_BOXES = {"F0A8": "☐", "F06F": "☐", "F0FE": "☑", "F0FD": "☒", "F078": "☒", "F0FC": "✓", "F0FB": "✗"}
# anydoc runs the slides together, so each is given a first title that says where it starts.
_SLIDE_MARK = "\ue000slide:"
_SLIDE_TITLE = (
    '<p:sp xmlns:p="{p}" xmlns:a="{a}"><p:nvSpPr><p:cNvPr id="0" name=""/><p:cNvSpPr/><p:nvPr>'
    '<p:ph type="title"/></p:nvPr></p:nvSpPr><p:spPr/><p:txBody><a:bodyPr/><a:p><a:r><a:t>{text}'
    "</a:t></a:r></a:p></p:txBody></p:sp>"
)
_EMBEDDED = "the files embedded in it are not read. If they matter, save them beside it"


def read_word(path: Path, content: bytes) -> Document:
    margins: list[str] = []
    warnings: list[str] = []

    def prepare(archive: zipfile.ZipFile, name: str) -> Any:
        if re.fullmatch(r"word/(header|footer)[0-9]*\.xml", name):
            margins.extend(map(_words, _find(_xml(archive.read(name)), "//w:p")))
        if not re.fullmatch(r"word/(document[0-9]*|footnotes|endnotes)\.xml", name):
            return None
        root = _xml(archive.read(name))
        _as_seen_in_word(root, archive)
        pictures = _find(root, f"//wp:extent{_IS_LARGE}[..//*[local-name()='pic']]")
        if pictures or _find(root, "//w:pict//*[local-name()='imagedata']"):
            warnings.append(unread_pictures("in it"))
        if _find(root, "//w:object | //w:altChunk"):
            warnings.append(_EMBEDDED)
        return root

    document = _converted(path, content, prepare, "docx")
    notes = [f"[Note {note.id}] {' '.join(_blocks(note.blocks))}" for note in document.notes]
    # A footer's page number has no meaning without pages.
    headers = [f"[Header or footer] {text}" for text in margins if re.search(r"[^\W\d]{2}", text)]
    text = "\n\n".join([*_blocks(document.blocks), *notes, *dict.fromkeys(headers)])
    return Document((Part("", text),), tuple(dict.fromkeys(warnings)))


def _as_seen_in_word(root: Any, archive: zipfile.ZipFile) -> None:
    for unseen in _find(root, f"//w:tr[w:trPr/w:del] | //w:r[w:rPr/w:vanish{_IS_ON}]"):
        unseen.getparent().remove(unseen)
    _mark_raised(_find(root, "//w:r[w:rPr/w:vertAlign/@w:val='superscript'][w:t]"), "w:t")
    for symbol in _find(root, "//w:sym[@w:font='Wingdings']"):
        _make_text(symbol, _BOXES.get(symbol.get(f"{_W}char", "").upper(), ""))
    for box in _find(root, "//w:fldChar[w:ffData/w:checkBox]"):
        state = "w:checked" if _find(box, ".//w:checked") else "w:default"
        text = box.makeelement(f"{_W}t")
        _make_text(text, "[ticked] " if _find(box, f".//{state}{_IS_ON}") else "[unticked] ")
        box.addprevious(text)
    if references := _find(root, "//w:commentReference"):
        comments = _find(_xml(archive.read("word/comments.xml")), "w:comment")
        said = {comment.get(f"{_W}id"): _words(comment) for comment in comments}
        for reference in references:
            _make_text(reference, f" [Comment: {said.get(reference.get(f'{_W}id'), '')}]")


def read_slides(path: Path, content: bytes) -> Document:
    warnings: list[str] = []

    def prepare(archive: zipfile.ZipFile, name: str) -> Any:
        if name.startswith("ppt/comments/"):
            warnings.append("its comments are not read. If they matter, put them in the notes")
        if not re.fullmatch(r"ppt/slides/[^/]+\.xml", name):
            return None
        root = _xml(archive.read(name))
        _mark_raised(_find(root, "//a:r[a:rPr/@baseline > 0]"), "a:t")
        if _find(root, "//p:oleObj"):
            warnings.append(_EMBEDDED)
        has_picture = _find(root, f"//p:pic[.//a:ext{_IS_LARGE} or .//p:ph]")
        kind = "hidden" if root.get("show") in ("0", "false") else "picture" if has_picture else ""
        for shapes in _find(root, "p:cSld/p:spTree"):
            shapes.insert(0, _xml(_SLIDE_TITLE.format(**_SPACES, text=_SLIDE_MARK + kind).encode()))
        return root

    slides: list[tuple[str, list[str]]] = []
    for block in _blocks(_converted(path, content, prepare, "pptx").blocks):
        if _SLIDE_MARK in block:
            slides.append((block.partition(_SLIDE_MARK)[2], []))
        elif slides:
            slides[-1][1].append(block)
    kinds = [kind for kind, _ in slides]
    if pictured := [number for number, kind in enumerate(kinds, 1) if kind == "picture"]:
        warnings.append(unread_pictures(f"on {numbered('slide', pictured)}"))
    if hidden := [number for number, kind in enumerate(kinds, 1) if kind == "hidden"]:
        warnings.append(
            f"what is hidden is not read: {numbered('slide', hidden)}. Unhide what matters"
        )
    parts = [
        Part(f"slide {number}", "\n\n".join(blocks), number)
        for number, (kind, blocks) in enumerate(slides, 1)
        if kind != "hidden"
    ]
    return Document(tuple(parts), tuple(dict.fromkeys(warnings)))


def _converted(
    path: Path,
    content: bytes,
    prepare: Callable[[zipfile.ZipFile, str], Any],
    kind: "anydoc.Format",
) -> "anydoc.Document":
    """`prepare` returns the changed XML of a member of the archive, or None to keep it."""
    import anydoc
    from lxml import etree

    copy = io.BytesIO()
    try:
        with unpacked(path, content) as archive, zipfile.ZipFile(copy, "w") as changed:
            for name in dict.fromkeys(archive.namelist()):
                root = prepare(archive, name)
                changed.writestr(name, archive.read(name) if root is None else etree.tostring(root))
        return anydoc.to_document(copy.getvalue(), kind)
    except anydoc.ResourceLimitError as error:
        raise BadInput(f"{path}: it is too large to read ({error}). Split it.") from None
    except (
        anydoc.ConvertError,
        etree.LxmlError,
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        RuntimeError,
    ):
        raise BadInput(
            f"{path}: it is damaged, or not a {kind.upper()} file. Open it, and save it again."
        ) from None


def _xml(content: bytes) -> Any:
    from lxml import etree

    return etree.fromstring(content, etree.XMLParser(resolve_entities=False, no_network=True))


def _find(element: Any, query: str) -> list[Any]:
    return list(element.xpath(query, namespaces=_SPACES))


def _words(element: Any) -> str:
    paragraphs = _find(element, "descendant-or-self::w:p")
    return " ".join("".join(_find(one, ".//w:t/text()")) for one in paragraphs).strip()


def _make_text(element: Any, text: str) -> None:
    element.tag, element.text = f"{_W}t", text
    element.attrib.clear()
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def _mark_raised(runs: list[Any], tag: str) -> None:
    """An editor may have split one exponent into several runs. A raised `th` needs no mark."""
    raised = set(runs)
    groups: list[list[Any]] = []
    for run in runs:
        if run.getprevious() not in raised:
            groups.append([])
        groups[-1] += _find(run, tag)
    for texts in groups:
        if any(character.isdigit() for text in texts for character in text.text or ""):
            texts[0].text = "^" + (texts[0].text or "")


def _blocks(blocks: Iterable["anydoc.Block"]) -> Iterator[str]:
    """As Markdown, but with nothing escaped or emphasised, so that quotations match."""
    return filter(None, map(_block, blocks))


def _block(block: "anydoc.Block") -> str:
    if block.table:
        return _table(block.table)
    if listed := block.list:
        return "\n".join(
            f"{item.marker_label or _marker(listed.marker, number)} "
            + "\n".join(_blocks(item.blocks)).replace("\n", "\n  ")
            for number, item in enumerate(listed.items, listed.start)
        )
    if block.blocks:
        return "\n".join(f"> {text}" for text in _blocks(block.blocks))
    text = (block.text or _inlines(block.content or ())).strip()
    return f"{'#' * block.level} {text}" if text and block.level else text


def _marker(kind: str, number: int) -> str:
    if kind == "bullet":
        return "-"
    label = str(number)
    if kind.endswith("alpha") and 0 < number <= 26:
        label = chr(96 + number)
    elif kind.endswith("roman") and 0 < number < 40:
        label = (
            "x" * (number // 10)
            + ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"][number % 10]
        )
    return f"{label.upper() if kind.startswith('upper') else label}."


def _table(table: "anydoc.Table") -> str:
    """A merged cell fills its range."""

    def text(slot: "anydoc.CellSlot") -> str:
        cell = slot.cell or table.grid[slot.origin_row or 0][slot.origin_col or 0].cell
        return "\n\n".join(_blocks(cell.blocks)) if cell else ""

    if table.kind == "layout":
        return "\n\n".join(text(slot) for row in table.grid for slot in row if slot.cell)
    return pipe_table([list(map(text, row)) for row in table.grid])


def _inlines(inlines: Iterable["anydoc.Inline"]) -> str:
    return "".join(map(_inline, inlines))


def _inline(inline: "anydoc.Inline") -> str:
    match inline.kind:
        case "link":
            return _inlines(inline.content or ())
        case "line_break":
            return "\n"
        case "note_ref":
            return f" [Note {inline.note_id}]"
        case "checkbox":
            return "[ticked] " if inline.checked else "[unticked] "
        case "image" if inline.alt and " " in inline.alt:
            return f"[Picture: {inline.alt}]"
    text = inline.text or ""
    return (
        f"[Struck out: {text}]" if inline.style and inline.style.strike and text.strip() else text
    )
