"""Finds words in a text, with spacing, hyphenation, case and typographic marks set aside.

A text is cut into atoms (runs of letters, numbers and signs), whose plain forms are joined and
searched. Where in doubt, words are not found: a wrong find would lend a source to a false claim.
`verify` finds stored quotations again, so a change here needs a new `RULES` in replies.py.
"""

import re
import threading
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

# One character for one, so that offsets hold. Tables' pipes and Markdown's marks count as space.
_ALIKE = {
    " ": "|*_`#\\•®™©\x02\x03\xa0\u2007\u2009\u202f",
    "'": '"‘’‚‛“”„‟«»‹›ʼ´′″「」',
    "-": "‐‑",
    "–": "‒—―",
    "\xad": "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff",
    "/": "⁄",
}
_FOLDED = {ord(one): plain for plain, marks in _ALIKE.items() for one in marks}
_FOLDED |= {code + 0xFEE0: chr(code).translate(_FOLDED) for code in range(0x21, 0x7F)}

_RAISED = "⁰¹²³⁴-⁹⁺⁻"
# Thai, Chinese and Japanese put no space between words, so a quotation may start anywhere.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W\d{_RAISED}{_UNSPACED}]"
_CURRENCY = r"(?:(?:[A-Z]{3}|kr|[A-Z]{0,2}[$€£¥₹₩₽₪₺])\s*)?"
# After a word, as in COVID-19, a dash is no minus; after Chinese or a unit in brackets, it is.
_APART = rf"(?:(?<![\w%)\-–])|(?<=[{_UNSPACED}])|(?<=[^\d%]\)))"
_MINUS = rf"{_APART}(?:[-–−](?={_CURRENCY}\.?\d)|−(?=\s\d))|(?<=\d[eE])[-–−](?=\d)"
_RATING = r"\b(?:A{1,3}|B{1,3}|C{1,3})[-−+](?!\w)"
_ATOM = re.compile(
    rf"""(?P<cased>(?:[mM](?:Wh?|V|J|Pa|Hz|Sv)|[kKMGT][bB](?:ps)?)\b|{_RATING})
    |(?P<word>{_LETTER}{{4,}})(?:[{_RAISED}]+|\^\d+)  # with the mark of a footnote
    |(?P<letters>{_LETTER}+)
    |(?P<number>(?:(?<![\w.)])\.)?\d+(?:[.,]\d+)*)
    |(?P<minus>{_MINUS})
    |(?P<ignored>['\xad…]|\.{{3,}}|\[(?:…|\.\.\.)\]|:?-{{3,}}:?)
    |(?P<dash>[-–−])
    |(?P<raised>[{_RAISED}]+)
    |(?P<other>&lt;|\S)""",
    re.VERBOSE,
)
_BODY = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963⁺⁻])+"
# What a quotation must take whole: non-compliant, can't, -5, <5, (5), 5%, 10-20, 12 000, 10⁶.
_WHOLE = re.compile(
    rf"""\({_CURRENCY}\d[\d.,]*(?:%|[ ]?(?:[kmM]|bn|[mb]illion))?\)|{_RATING}
    |(?:[<>≤≥~≈±]=?[ ]?{_CURRENCY}(?=[-–−.]?\d))?(?:(?:{_MINUS})\s?{_CURRENCY})?
    (?:(?<![\w.)])\.(?=\d))?{_BODY}
    (?:(?:[-\xad](?:[ ]*\r?\n\s*)?|'(?!s\b)|\^[-−]?|(?<=\d[eE])[+−–]
        |(?<=\d)(?:[.,:/·]|%?(?:[-–−]|[ ][-–][ ]){_CURRENCY})(?=\d)
        |(?<=\d)(?<!\d{{4}})[ ](?=\d{{3}}(?!\d))
    ){_BODY})*(?:(?<=\d)(?:[ ]?[%‰]|\+))?""",
    re.VERBOSE,
)
_REACH = 40
# Joined to the next word, these turn its sense: "not able" is not "notable".
_TURNING = frozenset(["a", "in", "no", "not", "now", "un"])
_STOPS = " \t\r\n.,;:。'"
# Words that are a near miss in so many places are taken as not found.
_MOST_TRIED = 1000
_MOST_KEPT_CHARACTERS = 16_000_000


@lru_cache(maxsize=50_000)
def _form(kind: str | None, atom: str) -> str:
    plain = unicodedata.normalize("NFKD", atom)
    if kind == "number":
        # Fenced, so that 10 20 is not 1020.
        return f"\x02{plain}\x03"
    if kind == "cased":
        return atom.replace("−", "-")
    if kind == "minus":
        return "−"
    if plain != atom:
        inner = "".join(form for form, _, _ in _atoms(plain.translate(_FOLDED)))
        return f"^{inner}" if kind == "raised" else inner
    # A prompt writes < in this way before the name of one of its own tags.
    return "<" if atom == "&lt;" else atom.casefold()


def _atoms(folded: str) -> Iterator[tuple[str, int, int]]:
    """Each atom's form, start and end. A dash counts only between two numbers."""
    last, dash = "", None
    for found in _ATOM.finditer(folded):
        kind = found.lastgroup
        if kind == "dash":
            dash = found if last.endswith(("\x03", "%")) else None
        elif kind != "ignored" and (form := _form(kind, found[kind or 0])):
            if dash and (kind == "number" or form in "$€£¥₹"):
                yield "-", *dash.span()
            yield form, *found.span()
            last, dash = form, None


class _Index:
    def __init__(self, text: str) -> None:
        self.folded = text.translate(_FOLDED)
        # Where each atom starts and ends in the text, and where its form starts in `plain`.
        self.starts, self.ends, self.borders = array("I"), array("I"), array("I", [0])
        forms = []
        for form, start, end in _atoms(self.folded):
            forms.append(form)
            self.starts.append(start)
            self.ends.append(end)
            self.borders.append(self.borders[-1] + len(form))
        self.plain = "".join(forms)

    def find(self, words: "_Index") -> tuple[int, int] | None:
        quoted = list(words._gaps(0, len(words.starts)))
        for first, after in islice(self._occurrences(words.plain), _MOST_TRIED):
            at, start, end = self.borders[first], self.starts[first], self.ends[after - 1]
            # A line may end within a word, and its hyphen shows that it does.
            shows_cut = words.folded.endswith("-") and self.folded.startswith("-", end)
            if self._splits(start) or (self._splits(end) and not shows_cut):
                continue
            if all(self._atom_at(gap + at) is not None for gap in quoted) and all(
                words._atom_at(gap - at) is not None for gap in self._gaps(first, after)
            ):
                return start, end
        return None

    def _occurrences(self, plain: str) -> Iterator[tuple[int, int]]:
        """The first atom, and the one after the last, wherever whole atoms spell this."""
        at = -1
        while (at := self.plain.find(plain, at + 1)) >= 0:
            first = self._atom_at(at)
            if first is not None and (after := self._atom_at(at + len(plain))) is not None:
                yield first, after

    def _atom_at(self, border: int) -> int | None:
        index = bisect_left(self.borders, border)
        return index if self.borders[index] == border else None

    def _splits(self, offset: int) -> bool:
        near = _WHOLE.finditer(self.folded, max(offset - _REACH, 0), offset + _REACH)
        return any(whole.start() < offset < whole.end() for whole in near)

    def _gaps(self, first: int, after: int) -> Iterator[int]:
        """The borders among these atoms at which a space matters."""
        for index in range(first, after - 1):
            start, end = self.borders[index : index + 2]
            if self.plain[start:end] in _TURNING and self.folded[self.ends[index]].isspace():
                yield end


class _Indexes:
    """Shared evidence is searched for every reply, and indexed once."""

    def __init__(self) -> None:
        self._kept: dict[str, _Index] = {}
        self._characters = 0
        self._lock = threading.Lock()

    def of(self, text: str) -> _Index:
        with self._lock:
            if text not in self._kept:
                if self._characters > _MOST_KEPT_CHARACTERS:
                    self._kept, self._characters = {}, 0
                self._kept[text] = _Index(text)
                self._characters += len(text)
            return self._kept[text]


_INDEXES = _Indexes()


@lru_cache(maxsize=64)
def _sought(words: str) -> _Index:
    """Without the stops that a writer puts around a quotation. The point of .5 is not one."""
    return _Index(re.sub(r"^\s*[.,;:]+\s", "", words.translate(_FOLDED).rstrip(_STOPS)))


def locate(words: str, text: str) -> tuple[int, int] | None:
    """Where the words first start and end in the text. An ellipsis stands for no words."""
    sought = _sought(words)
    return _INDEXES.of(text).find(sought) if any(map(str.isalnum, sought.plain)) else None
