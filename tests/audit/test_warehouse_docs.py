"""Holds the manual to the warehouse. Run this file to write docs/schema.md anew."""

import json
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

import scalable_delphi as delphi
from delphi_core.export.views import VIEWS
from delphi_core.store.access import open_journal, read_warehouse
from tests.loopback import SUMMARY, Reply, answer
from tests.project import MODEL, ROLES

PAGE = Path(__file__).parents[2] / "docs" / "warehouse.md"
SCHEMA = PAGE.with_name("schema.md")
INTRODUCTION = """# The warehouse's views and tables

Query the views, whose names and columns stay from release to release. [The warehouse](warehouse.md)
has examples. These descriptions are also the warehouse's own SQL comments, in `duckdb_columns()`.
"""


def schema(folder):
    with open_journal(folder / "empty.duckdb", create=True):
        pass
    with read_warehouse(folder / "empty.duckdb") as reading:
        columns, views, tables = (
            reading.db.sql(f"SELECT {names} FROM {source}() WHERE NOT internal {order}").fetchall()
            for names, source, order in [
                ("table_name, column_name, data_type, comment", "duckdb_columns", ""),
                ("view_name, comment", "duckdb_views", "ORDER BY view_oid"),
                ("table_name, comment", "duckdb_tables", "ORDER BY table_name"),
            ]
        )
    assert {name for name, _ in views} == set(VIEWS)
    lines = [INTRODUCTION]
    own = {view: [c[1:] for c in columns if c[0] == view] for view in VIEWS}
    for view in dict.fromkeys(["estimates", *VIEWS]):
        lines += [f"## `{view}`", "", dict(views)[view], ""]
        rows = own[view]
        if view == "latest_estimates":
            assert [row[:2] for row in rows] == [row[:2] for row in own["estimates"]]
            lines += ["It has the columns of `estimates`, with this difference:", ""]
            rows = [row for row in rows if row not in own["estimates"]]
        lines += ["| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{name}` | {kind} | {meaning} |" for name, kind, meaning in rows] + [""]
    lines += ["## Tables", "", "The views are built on the journal's tables.", ""]
    lines += ["| Table | Holds |", "|---|---|"]
    lines += [f"| `{name}` | {meaning} |" for name, meaning in tables]
    return "\n".join(lines).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ") + "\n"


def test_the_schema_is_the_warehouses_own(tmp_path):
    written = SCHEMA.read_text("utf-8")
    assert written == schema(tmp_path), "run: python -m tests.audit.test_warehouse_docs"


def test_the_cookbook_gives_what_it_promises(project, server):
    def respond(call):
        level = {"north": 0.2, "south": 0.1, "west": 0.3}[call.question[:-1]]
        level *= 2 if "breached" in call.user else 1
        offset = (0.08 if call.round == 1 else 0.02) * (-1 if call.role == ROLES[0] else 1)
        content = SUMMARY if call.is_mediator else answer(level + offset)
        return Reply(json.dumps(content), usage=(1000, 0, 100))

    server.respond = respond
    project.write("suppliers.csv", "supplier,tier\nnorth,1\nsouth,1\nwest,2\n")
    for name in ("north", "south", "west"):
        project.write(f"{name}.md", "Nothing is known.")
    family = {"id": "{supplier}", "question": "{supplier}?", "evidence": ["{supplier}.md"]}
    prices = {MODEL: {"input_price": 1, "output_price": 10}}
    project.study([family | {"for_each": "suppliers.csv"}], {"size": 2}, models=prices)
    project.run()
    between = datetime.now(UTC).isoformat()
    project.write("north.md", "It was breached.")
    project.run()

    recipes = re.findall(
        r"### ([^\n]+)\n[^#]*?```sql\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL
    )
    found = {
        title: delphi.sql(query.replace("2027-03-31 23:59:59Z", between))
        for title, query in recipes
    }
    expected = {
        "Value as of a date": {"quantity": ["north", "south", "west"], "estimate": [0.2, 0.1, 0.3]},
        "Largest moves": {"quantity": ["north"], "previous": [0.2], "ratio": [2]},
        "Disagreement": {
            "quantity": ["south", "west", "north"],
            "relative_range": [0.4, 0.04 / 0.3, 0.1],
        },
        "Convergence by round": {
            "mean": [0.4, 0.4, 0.1, 0.1, 0.3, 0.3],
            "spread": [0.08 * 2**0.5, 0.02 * 2**0.5] * 3,
        },
        "Cost by model": {"calls": [20], "known_cost_usd": [0.04], "calls_of_unknown_cost": [0]},
        "Grouping by a table's column": {"tier": ["1", "2"], "mean": [0.25, 0.3]},
    }
    assert found.keys() == expected.keys()
    for title, columns in expected.items():
        for column, values in columns.items():
            assert found[title][column].to_list() == pytest.approx(values), (title, column)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        SCHEMA.write_text(schema(Path(temporary)), "utf-8")
