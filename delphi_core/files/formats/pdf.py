"""Reads a PDF: liteparse finds the text, fields and notes, and pypdfium2 the raised digits."""

import re
import textwrap
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delphi_core.errors import BadInput
from delphi_core.files.document import Document, EmptyFile, Part, numbered, unread_pictures
from delphi_core.files.formats.pdf_glyphs import Glyphs, Raised
from delphi_core.files.formats.pdf_layout import Piece, laid_out

if TYPE_CHECKING:
    from liteparse.types import ParsedPage, TextItem

MAX_PAGES = 5000

# A picture that covers less of its page is taken for a logo.
_PICTURE_SHARE = 0.08
# A page is full if it has text between these shares of its height, which is above its footer.
_LAST_LINES = (0.8, 0.89)
_NO_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ufffd\ufffe\uffff\ud800-\udfff]")
_PRIVATE_LETTER = re.compile("[^\\W\\d][\ue000-\uefff]|[\ue000-\uefff][^\\W\\d]")
# The boxes and ticks of the symbol font that word processors use for them.
_WINGDINGS = str.maketrans("\uf0a8\uf06f\uf0fe\uf0fd\uf078\uf0fc\uf0fb", "☐☐☑☒☒✓✗")
_DASHES = str.maketrans("−–—‐‑‒", "------")
_NO_REMARKS = ("link", "widget", "popup")
_UNREAD = {
    "text": "the panel sees no text on {}. If that is a scan, run OCR on the file",
    "letters": "some letters on {} cannot be read, as the font does not say which they are. "
    "Export the PDF again, or run OCR on it",
    "pictures": unread_pictures("on {}"),
    "upside down": "the text on {} is upside down, and may be jumbled. Turn it, and save the file",
    "drawings": "the panel cannot see what was drawn by hand on {}. If it matters, add it as text",
}
# PDFium is not safe to use from two threads.
_PDFIUM = threading.Lock()


def read_pdf(path: Path, content: bytes) -> Document:
    import liteparse
    import pypdfium2

    with _PDFIUM:
        try:
            with pypdfium2.PdfDocument(content) as file:
                return _document(path, content, file)
        except (pypdfium2.PdfiumError, liteparse.ParseError) as error:
            if getattr(error, "err_code", None) == pypdfium2.raw.FPDF_ERR_PASSWORD:
                cause = "it is locked with a password. Save a copy without one"
            else:
                cause = "cannot read this PDF, as it is damaged. Export it again"
            raise BadInput(f"{path}: {cause}.") from None


def _document(path: Path, content: bytes, file: Any) -> Document:
    import liteparse
    import pypdfium2.raw as pdfium

    if len(file) > MAX_PAGES:
        raise BadInput(f"{path}: {len(file):,} pages are over the limit of {MAX_PAGES:,}.")
    parser = liteparse.LiteParse(
        # OCR would download its language files.
        ocr_enabled=False,
        quiet=True,
        max_pages=MAX_PAGES,
        preserve_very_small_text=True,
        extract_annotations=True,
        extract_form_fields=True,
        include_complexity=True,
    )
    parts, unread = [], defaultdict(list)
    attached = [file.get_attachment(i).get_name() for i in range(file.count_attachments())]
    for page in parser.parse(content).pages:
        drawn = file[page.page_num - 1]
        glyphs = Glyphs(drawn)
        text = _page_text(page, glyphs)
        for kind in _unread(page, glyphs, text):
            unread[kind].append(page.page_num)
        if any(note.subtype == "fileattachment" for note in page.annotations or ()):
            attached.append(f"one on page {page.page_num}")
        top, bottom = (share * page.height for share in _LAST_LINES)
        is_full = any(top < item.y + item.height < bottom for item in page.text_items)
        parts.append(Part.of_page(page.page_num, text, runs_on=is_full))
        drawn.close()
    if not any(part.text for part in parts):
        raise EmptyFile(f"{path}: this PDF has no text. If it is a scan, run OCR on it first.")
    warnings = [_UNREAD[kind].format(numbered("page", pages)) for kind, pages in unread.items()]
    if attached:
        warnings.append(
            f"the files attached to it are not read ({', '.join(attached)}). Save them beside it"
        )
    if file.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
        warnings.append("the answers in this XFA form are not read. Print it to a new PDF")
    return Document(tuple(parts), tuple(warnings))


def _unread(page: "ParsedPage", glyphs: Glyphs, text: str) -> Iterator[str]:
    assert page.complexity
    # liteparse works out many unmapped glyphs from the font, and drops the others in silence.
    unmapped = len(_NO_CHARACTER.findall(glyphs.text))
    read = "".join("".join(item.text.split()) for item in page.text_items)
    has_lost = unmapped and len(_NO_CHARACTER.sub("", read)) < len(glyphs.text)
    if has_lost or page.complexity.is_garbled or "\ufffd" in text or _PRIVATE_LETTER.search(text):
        yield "letters"
    elif not text:
        yield "text"
    # A scan with its text laid over it has been through OCR.
    is_scan = page.complexity.full_page_image
    if text and (
        len(text.split()) < 30
        if is_scan
        else page.complexity.largest_image_coverage > _PICTURE_SHARE
    ):
        yield "pictures"
    if any(round(item.rotation / 90) % 4 == 2 for item in page.text_items):
        yield "upside down"
    if any(note.subtype == "ink" for note in page.annotations or ()):
        yield "drawings"


def _page_text(page: "ParsedPage", glyphs: Glyphs) -> str:
    turned: dict[int, list[Piece]] = defaultdict(list)
    for item in page.text_items:
        if item.text.strip():
            turns = round(item.rotation / 90) % 4
            turned[turns].append(_piece(item, turns))
    _restore_lone_numbers(turned[0], page, glyphs)
    for run in reversed(glyphs.raised()):
        _mark(turned[run.turns], run)
    upright = _as_drawn(turned.pop(0, []), glyphs)
    _fill_in(upright, page)
    blocks = [laid_out(upright), *map(laid_out, turned.values()), *_remarks(page, glyphs)]
    text = "\n\n".join(filter(None, blocks))
    lines = (_NO_CHARACTER.sub("\ufffd", line) for line in text.split("\n"))
    return textwrap.dedent("\n".join(lines).translate(_WINGDINGS))


def _piece(item: "TextItem", turns: int) -> Piece:
    """Text that runs up or down the page is placed as if the page were turned to read it."""
    left, top, right, bottom = item.x, item.y, item.x + item.width, item.y + item.height
    for _ in range(turns):
        left, top, right, bottom = top, -right, bottom, -left
    return Piece(" ".join(item.text.split()), left, right, bottom, max(bottom - top, 1))


def _restore_lone_numbers(pieces: list[Piece], page: "ParsedPage", glyphs: Glyphs) -> None:
    """liteparse's items lack a short number that stands alone in the middle of a line."""
    lone = {line.strip() for line in page.text.split("\n") if len(line.strip()) in (1, 2, 3)}
    for text in sorted(lone, key=lambda text: (-len(text), text)):
        for left, baseline, size in glyphs.places(text) if text[0].isdigit() else ():
            boxes = [(i.x, i.y, i.x + i.width, i.y + i.height) for i in page.text_items]
            boxes += [(p.left, p.bottom - p.height, p.right, p.bottom) for p in pieces]
            x, y = left + size / 4, baseline - size / 4
            if not any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in boxes):
                right = left + 0.6 * size * len(text)
                pieces.append(Piece(text, left, right, baseline + 0.2 * size, 1.15 * size))


def _as_drawn(pieces: list[Piece], glyphs: Glyphs) -> list[Piece]:
    """liteparse sorts a page from top to bottom, which would weave its columns into each other."""
    order, index = {}, 0
    for piece in pieces:
        found = glyphs.drawn_at(piece.left + 1, piece.bottom - piece.height / 2)
        order[piece] = index = index if found is None else found
    return sorted(pieces, key=order.__getitem__)


def _mark(pieces: list[Piece], run: Raised) -> None:
    """Put `^` before the run, in the piece that holds it."""
    found = []
    # liteparse spells every dash as a hyphen.
    run = replace(run, text=run.text.translate(_DASHES), before=run.before.translate(_DASHES))
    for index, piece in enumerate(pieces):
        is_level = piece.bottom - piece.height < run.baseline < piece.bottom + 0.5
        if not (is_level and piece.left - 1 < run.left < piece.right):
            continue
        for match in re.finditer(f"(?={' ?'.join(map(re.escape, run.text))})", piece.text):
            before = re.sub(r"[ ^]", "", piece.text[: match.start()])[-len(run.before) :]
            left = piece.left + (piece.right - piece.left) * match.start() / len(piece.text)
            found.append(
                (not run.before.endswith(before), abs(left - run.left), index, match.start())
            )
    if not found:
        # Rather twice than unmarked.
        bottom = run.line_baseline + 0.2 * run.line_size
        right = run.left + run.line_size * len(run.text) / 3
        pieces.append(Piece(f"^{run.text}", run.left, right, bottom, run.line_size))
        return
    *_, index, start = min(found)
    piece = pieces[index]
    rest = piece.text[start:]
    # Only a space can show where the raised digits end.
    if rest.startswith(run.text) and rest[len(run.text) :][:1].isalnum():
        rest = f"{run.text} {rest[len(run.text) :]}"
    pieces[index] = replace(
        piece,
        text=f"{piece.text[:start]}^{rest}",
        bottom=max(piece.bottom, run.line_baseline + 0.2 * run.line_size),
        height=max(piece.height, run.line_size),
    )


def _fill_in(pieces: list[Piece], page: "ParsedPage") -> None:
    """Put each field's answer where the field is, in place of whatever draws it."""
    for field in page.form_fields or ():
        box = field.rect
        if field.type in ("checkbox", "radiobutton", "radio"):
            answer = "[ticked]" if field.checked else "[unticked]"
        else:
            answer = " ".join((", ".join(field.selected_options) or field.value or "").split())
        if not (box and answer):
            continue
        right, bottom = box.x + box.width, box.y + box.height
        level = [piece for piece in pieces if box.y < piece.bottom - piece.height / 2 < bottom]
        inside = [piece for piece in level if box.x - 1 < piece.left and piece.right < right + 1]
        drawn = "".join(piece.text for piece in inside).replace(" ", "")
        if answer.replace(" ", "") in drawn:
            continue
        label = min(level, key=lambda piece: abs(piece.left - box.x), default=None)
        line = (label.bottom, label.height) if label else (bottom, min(box.height, 12) or 12)
        if field.checked is not None:
            pieces[:] = [piece for piece in pieces if piece not in inside]
        after = pieces.index(label) + 1 if label in pieces and label else len(pieces)
        pieces.insert(after, Piece(answer, box.x, right - 2, *line))


def _remarks(page: "ParsedPage", glyphs: Glyphs) -> Iterator[str]:
    """What was typed on the page or struck from it, with the words that it is about."""
    for note in page.annotations or ():
        if note.subtype in _NO_REMARKS or not note.rect:
            continue
        said = " ".join((note.contents or "").split())
        boxes = [(b.x, b.y, b.x + b.width, b.y + b.height) for b in note.quadpoint_rects]
        whole_line = (0, note.rect.y, page.width, note.rect.y + min(note.rect.height, 30))
        about = " ".join(glyphs.within(*box) for box in boxes or [whole_line]).strip()
        about = about.replace(said, "").strip() if not boxes else about
        if note.subtype == "strikeout":
            yield f'[Struck out: "{about}"{said and ". Note: " + said}]'
        elif said:
            beside = f' {"on" if boxes else "beside"} "{about}"' if about else ""
            yield f"[Note{beside}: {said}]"
