"""Runs the manual's examples. Run this file to write docs/commands.md anew."""

import re
import shlex
import shutil
from itertools import product
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import scalable_delphi as delphi
from delphi_cli.app import app
from delphi_core.study.loader import load_study
from tests.loopback import answer

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
COMMANDS_INTRODUCTION = """# Commands

Results go to standard output; progress and warnings go to standard error. `--json` prints one JSON
document. The exit status is 0 when done (or waiting for people), 1 when something failed, 2 for bad
input, which is found before any paid call, and 130 after Ctrl-C.
"""


def blocks(page, language=r"\w*"):
    """Each fenced block's language and text."""
    fences = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [fence for fence in fences if re.fullmatch(language, fence[0])]


def command_lines(text):
    lines = re.findall(r'^(?:\$ )?delphi ((?:"[^"]*"|[^\n"])*)', text.replace("\\\n", ""), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def commands(group=None, name="delphi"):
    group = group or typer.main.get_command(app)
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def commands_page():
    sections = [COMMANDS_INTRODUCTION]
    for name, command in commands():
        context = typer.Context(command, info_name=name, terminal_width=100, max_content_width=100)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(sections)


def test_the_command_reference_is_the_commands_own_help():
    assert (DOCS / "commands.md").read_text() == commands_page(), "run: python -m tests.test_docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    known = dict(commands())
    for words in (line for _, text in blocks(page) for line in command_lines(text)):
        depth = 2 if words[0] == "evaluate" else 1
        name = " ".join(["delphi", *words[:depth]])
        assert known[name].make_context(name, words[depth:])
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_whole_study_in_the_manual_loads(folder):
    judgement = "quantity,expert,low,estimate,high\nbreach,analyst-1,0.1,0.2,0.3\n"
    files = {
        "evidence/sector-report.md": "Report.",
        "evidence/drill.md": "Drill.",
        "generator-tests.md": "Tests.",
        "suppliers.csv": "supplier\nacme\n",
        "register.csv": "Vendor ID,Name\nacme,Acme\n",
        "people.csv": judgement,
        "study-2025.csv": judgement,
        "overrides.csv": "quantity,low,estimate,high,by,reason,expires\n",
    }
    for name, content in files.items():
        folder.write(name, content)
    studies = [
        text for page in PAGES for _, text in blocks(page, "yaml") if text.startswith("name:")
    ]
    assert len(studies) >= 4
    for text in studies:
        assert load_study(folder.write("study.yaml", text)).quantities


def test_the_tutorial(project, server):
    def respond(call):
        if call.is_reader:
            pairs = product(call.tagged("question"), call.tagged("passage"))
            return {"relevant": [{"question": asked, "passage": shown} for asked, shown in pairs]}
        return answer(500_000) if call.role and "cost" in call.question else None

    server.respond = respond
    for line in "".join(text for _, text in blocks(DOCS / "tutorial.md", "sh")).splitlines():
        program, *words = shlex.split(line)
        if program == "cp":
            shutil.copy(*words)
        else:
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output

    study = (project.root / "study.yaml").read_text()
    for _, excerpt in blocks(DOCS / "tutorial.md", "yaml"):
        assert [line for line in excerpt.splitlines() if line not in study] == []
    asked_again = "SELECT quantity FROM estimates GROUP BY ALL HAVING count(*) > 1"
    assert project.rows(asked_again) == [("breach_V01",)]
    assert project.rows("SELECT approved_by FROM latest_estimates") == [("Head of Risk",)] * 6
    assert "Head of Risk" in (project.root / "board-q2.html").read_text()


def test_the_python_page(project):
    [(_, example)] = blocks(DOCS / "python.md", "python")
    exec(example, {})
    assert (project.root / "report.html").exists()
    page = (DOCS / "python.md").read_text()
    assert [name for name in delphi.__all__ if f"`{name}" not in page] == []


if __name__ == "__main__":
    (DOCS / "commands.md").write_text(commands_page())
