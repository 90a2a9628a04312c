import random
import re
from statistics import median

import pytest

from delphi_core.files.document import Document, Part, pipe_table
from delphi_core.library.passages import MAX_CHARACTERS, split_into_passages
from tests.documents import paragraphs, typeset


def split(*parts):
    return split_into_passages(Document(parts), "report")


def flowing(texts):
    return split(Part("", "\n\n".join(texts)))


def one_line(texts):
    return split(Part("", " ".join(texts)))


def printed(texts, footer="Page {page} of {pages}", cover=()):
    pages = [*cover, *typeset(texts)]
    return split(
        *(
            Part.of_page(
                number,
                f"Acme 2026\n\n{text}\n\n{footer.format(page=number, pages=len(pages))}",
                runs_on=text not in cover,
            )
            for number, text in enumerate(pages, 1)
        )
    )


def ids(passages):
    return {passage.id for passage in passages}


@pytest.mark.parametrize("render", [flowing, one_line, printed])
def test_an_edit_changes_only_the_passages_around_it(render):
    changed = []
    for seed in range(12):
        chance, texts = random.Random(seed), paragraphs(200, seed)
        before = ids(render(texts))
        at = chance.randrange(len(texts))
        texts[at : at + chance.randint(0, 1)] = paragraphs(chance.randint(1, 2), seed + 1000)
        changed.append(len(ids(render(texts)) - before))
        assert len(before) > 35
    assert 1 <= min(changed) <= median(changed) <= 2
    assert max(changed) <= 4


@pytest.mark.parametrize("render", [flowing, one_line, printed])
@pytest.mark.parametrize("seed", range(3))
def test_no_word_is_lost_and_passages_are_about_half_a_page(render, seed):
    texts = paragraphs(200, seed)
    passages = [passage for passage in render(texts) if passage.text != "Acme 2026"]
    assert " ".join(passage.text for passage in passages).split() == " ".join(texts).split()
    assert 1000 < median(len(passage.text) for passage in passages) < 2500
    assert max(len(passage.text) for passage in passages) <= MAX_CHARACTERS


@pytest.mark.parametrize(
    "text",
    ["x" * 30_000, "same line\n" * 5000, "語。" * 9000, "# a\n" * 5000, " " * 9000 + "x", "x"],
    ids=range(6),
)
def test_the_bound_holds_for_text_without_good_borders(text):
    passages = split(Part("", text))
    assert all(0 < len(passage.text) <= MAX_CHARACTERS for passage in passages)
    assert "".join("".join(passage.text for passage in passages).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "footer", ["Page {page} of {pages}", "{page}", "- {page} -", "{page}/{pages}", "Acme | {page}"]
)
def test_a_new_first_page_changes_no_passage_but_moves_their_places(footer):
    texts = paragraphs(150, seed=0)
    before = printed(texts, footer)
    cover, *after = printed(texts, footer, cover=["A letter from the chair"])
    assert cover.text.endswith("A letter from the chair")
    assert [passage.id for passage in after] == [passage.id for passage in before]
    assert [p.page_at(0) - 1 for p in after[:-1]] == [p.page_at(0) for p in before[:-1]]
    assert (after[-1].place, after[-1].text[-9:]) == ("headers and footers", "Acme 2026")


def test_lines_that_only_look_like_running_ones_stay_on_their_pages():
    pages = [f"Supplier {n}\nIt had {n} fires.\nStatus: {n % 3 > 0}" for n in range(1, 13)]
    passages = split(*(Part.of_page(n, text) for n, text in enumerate(pages, 1)))
    assert [passage.text for passage in passages] == pages


def test_an_offset_maps_to_its_page():
    texts = paragraphs(100, seed=2)
    page_of = {line: n for n, page in enumerate(typeset(texts), 1) for line in page.split("\n")}
    passages = printed(texts)[:-1]
    for passage in passages:
        for line in re.finditer(".{30,}", passage.text):
            pages = {passage.page_at(line.start()), passage.page_at(line.end() - 1)}
            assert pages == {page_of[line[0]]}
    assert {"page 1", "pages 1 to 2"} <= {passage.place for passage in passages}


ROWS = [("Site", "Fires", "Floods"), *((f"site{n}", str(n % 7), str(n)) for n in range(900))]


@pytest.mark.parametrize(
    "part",
    [
        Part("sheet Sites", pipe_table(ROWS)),
        Part("", "\n".join(map(",".join, ROWS)), header="Site,Fires,Floods"),
        Part.of_page(3, "\n".join("{:12}{:9}{}".format(*row) for row in ROWS)),
    ],
    ids=["sheet", "csv", "page"],
)
def test_the_rows_of_a_split_table_keep_their_header(part):
    header, *rows = part.text.split("\n")
    passages = split(part)
    assert len(passages) > 3
    assert {(passage.text.split("\n")[0], passage.place) for passage in passages} == {
        (header, part.place)
    }
    sites = [site for passage in passages for site in re.findall("site[0-9]+", passage.text)]
    assert sites == [row[0] for row in ROWS[1:]]
    assert max(len(passage.text) for passage in passages) <= MAX_CHARACTERS
    shorter = Part(
        part.place, "\n".join([header, *rows[:400], *rows[401:]]), part.page, header=part.header
    )
    assert 1 <= len(ids(split(shorter)) - ids(passages)) <= 2


def test_a_passage_is_the_same_under_any_name_and_place():
    [first] = split_into_passages(Document((Part("slide 1", "Words", 1),)), "a.pptx")
    [second] = split_into_passages(Document((Part("slide 9", "Words", 9),)), "b.pptx")
    assert first.id == second.id
    assert (second.file, second.place, second.page_at(2)) == ("b.pptx", "slide 9", 9)


@pytest.mark.parametrize(("passed", "runs_on"), [(5, True), (None, False)])
def test_a_verdict_that_ends_nearly_every_page_stays_on_each(passed, runs_on):
    verdicts = [f"Overall result: {'PASS' if n == passed else 'FAIL'}" for n in range(6)]
    pages = [
        f"Supplier {name}\n{verdict}" for name, verdict in zip("ABCDEF", verdicts, strict=True)
    ]
    passages = split(*(Part.of_page(n, text, runs_on=runs_on) for n, text in enumerate(pages, 1)))
    assert "\n".join(passage.text for passage in passages) == "\n".join(pages)
