"""A name in the source has one meaning."""

import ast
from pathlib import Path

import scalable_delphi as delphi

ROOT = Path(__file__).parents[1]
PACKAGES = ("delphi_cli", "scalable_delphi", "flows", "tasks", "delphi_core")
FILES = [path.relative_to(ROOT) for one in PACKAGES for path in (ROOT / one).rglob("[!_]*.py")]


def type_names(path):
    for node in ast.parse((ROOT / path).read_bytes()).body:
        if isinstance(node, ast.ClassDef):
            yield node.name.lstrip("_")
        elif isinstance(node, ast.Assign) and "TypeVar(" not in ast.unparse(node.value):
            name = ast.unparse(node.targets[0]).lstrip("_")
            if name[0].isupper() and not name.isupper():
                yield name


def shared(pairs):
    homes = {}
    for name, path in pairs:
        homes.setdefault(name, []).append(str(path))
    return {name: paths for name, paths in homes.items() if len(paths) > 1}


def test_no_two_types_share_a_name():
    assert shared((name, path) for path in FILES for name in type_names(path)) == {}


def test_modules_share_a_name_only_as_the_layers_of_one_command():
    commands = {name.partition("_")[0] for name in delphi.__all__}
    inner = [path for path in FILES if path.parts[0] != "delphi_cli"]
    assert shared((path.stem, path) for path in inner if path.stem not in commands) == {}
    assert shared((path.stem, path) for path in FILES if path.parts[0] == "delphi_core") == {}
