"""Reads HTML and JSON. Nothing that they link to is fetched."""

import copy
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from delphi_core.errors import BadInput
from delphi_core.files.document import Document, Part, unread_pictures

_CHARSET = re.compile(rb"""<meta[^>]+charset=["']?([\w-]+)""", re.IGNORECASE)
# A picture that is not this many pixels wide and high is taken for a logo.
_LOGO_PIXELS = 200
_MAX_SPAN = 100


def declared_encoding(content: bytes) -> str | None:
    found = _CHARSET.search(content[:4096])
    name = found[1].decode().lower() if found else None
    # Pages that say Latin-1 are written in its Windows extension, as browsers assume.
    return "cp1252" if name in ("iso-8859-1", "us-ascii") else name


def read_html(path: Path, text: str) -> Document:
    import html_to_markdown
    from lxml import etree, html

    parser = html.HTMLParser(encoding="utf-8", huge_tree=True)
    try:
        root = html.document_fromstring(text.encode(errors="replace"), parser)
    except etree.ParserError:
        return Document(())
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise BadInput(f"{path}: this HTML is too damaged, or too deeply nested, to read.")
    warnings = []
    if any(map(_may_inform, root.iter("img"))):
        warnings.append(unread_pictures("in it"))
    if root.xpath("//iframe[@src] | //frame | //object | //embed"):
        warnings.append(
            "the pages embedded in it are not read. If they matter, save them beside it"
        )
    title = " ".join(root.findtext("head/title", "").split())
    _as_seen(root)
    options = html_to_markdown.ConversionOptions(
        extract_metadata=False,
        compact_tables=True,
        strip_tags=["a", "b", "strong", "i", "em"],
        # It would drop forms and whatever looks like navigation, in silence.
        preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
    )
    body = html_to_markdown.convert(html.tostring(root, encoding="unicode"), options).content or ""
    is_titled = title and body.strip() and title not in body
    return Document((Part("", f"{title}\n\n{body}" if is_titled else body),), tuple(warnings))


def _may_inform(picture: Any) -> bool:
    sizes = [picture.get(side, "").removesuffix("px") for side in ("width", "height")]
    is_small = any(size.isdecimal() and int(size) < _LOGO_PIXELS for size in sizes)
    # A mail's own pictures are judged as its attachments.
    is_attached = picture.get("src", "").startswith("cid:")
    is_logo = re.search("logo|icon", f"{picture.get('src', '')[:200]} {picture.get('alt')}", re.I)
    return not (is_small or is_attached or is_logo or picture.get("alt") == "")


def _as_seen(root: Any) -> None:
    """Write into the text what the converter would lose, or would pass off as text."""
    for unseen in root.xpath("//head | //script | //style | //del | //svg | //iframe"):
        unseen.drop_tree()
    for element in list(root.iter("sup", "s", "strike", "img", "input", "select")):
        text, tail = _spelled_out(element), element.tail
        kept = {name: element.get(name) for name in ("hidden", "style") if name in element.attrib}
        element.clear()
        element.attrib.update(kept)
        element.tag, element.text, element.tail = "span", text, tail
    for table in root.iter("table"):
        _fill_spans(table.xpath("tr | */tr"))


def _spelled_out(element: Any) -> str:
    text: str = element.text_content()
    match element.tag, element.get("type", "").lower():
        case "sup", _:
            return f"^{text}" if re.search("[0-9]", text) else text
        case "img", _:
            return f"[Picture: {element.get('alt')}]" if element.get("alt") else ""
        case "select", _:
            chosen = element.xpath(".//option[@selected]") or element.xpath(".//option")[:1]
            return f" {', '.join(option.text_content() for option in chosen)} "
        case "input", "checkbox" | "radio":
            return " [ticked] " if "checked" in element.attrib else " [unticked] "
        case "input", kind:
            is_shown = kind not in ("hidden", "password", "submit", "button", "reset")
            return f" {element.get('value', '')} " if is_shown else ""
    return f"[Struck out: {text}]" if text.strip() else text


def _fill_spans(rows: list[Any]) -> None:
    """A cell that spans rows is repeated in each, so that every row can be read by itself."""
    for number, row in enumerate(rows):
        column = 0
        for cell in row.xpath("td | th"):
            height = _span(cell, "rowspan")
            cell.attrib.pop("rowspan", None)
            if height > 1 and number + 1 < len(rows):
                repeat, below, passed = copy.deepcopy(cell), rows[number + 1], 0
                repeat.set("rowspan", str(height - 1))
                for other in below.xpath("td | th"):
                    if passed >= column:
                        other.addprevious(repeat)
                        break
                    passed += _span(other, "colspan")
                else:
                    below.append(repeat)
            column += _span(cell, "colspan")


def _span(cell: Any, name: str) -> int:
    written = cell.get(name, "").strip()
    return min(int(written), _MAX_SPAN) if written.isdecimal() and len(written) < 9 else 1


def read_json(path: Path, text: str) -> Document:
    """An outline that is the same however the file is spaced, with numbers as they are written."""
    if not text.strip():
        return Document(())
    try:
        content = json.loads(text, parse_float=str, parse_int=str, object_pairs_hook=tuple)
        return Document((Part("", "\n".join(_outline(content))),))
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise BadInput(f"{path}: this JSON is too deeply nested to read.") from None


def _outline(value: Any) -> Iterator[str]:
    """An object is a tuple of its pairs, which keeps a key that comes twice."""
    if isinstance(value, str):
        yield from value.split("\n")
    elif not (value and isinstance(value, list | tuple)):
        yield "{}" if value == () else json.dumps(value)
    elif isinstance(value, list):
        for item in value:
            first, *rest = _outline(item)
            yield from (f"- {first}", *(f"  {line}" for line in rest))
    else:
        for key, item in value:
            lines = list(_outline(item))
            if len(lines) == 1 and not (item and isinstance(item, list | tuple)):
                yield f"{key}: {lines[0]}"
            else:
                yield from (f"{key}:", *(f"  {line}" for line in lines))
