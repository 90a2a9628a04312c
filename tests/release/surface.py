"""Lists the public surface, as a name for each part and what is promised of it.

surface.json is what commit 3045185 gives; write_surface.py wrote it.
"""

import dataclasses
import enum
import inspect
import json
import os
import pkgutil
import typing
from collections.abc import Mapping
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import typer
import yaml
from typer.testing import CliRunner

import scalable_delphi as delphi
from tests.loopback import answer
from tests.project import eventually, prefect_post, question
from tests.release.archive import unpack
from tests.release.fixed_server import fixed_server

SNAPSHOT = Path(__file__).resolve().with_name("surface.json")
DEPLOYMENTS = Path(delphi.__file__).parents[1] / "deployments" / "prefect.yaml"
REQUIRED = "required"
# Said of a part that is there, where nothing more can be seen or is promised.
PRESENT = ""

JSON_COMMANDS = {
    "init": "init example",
    "run": "run hospital.yaml --adopt",
    "run cooke": "run cooke.yaml --adopt",
    "run dry": "run failing.yaml --adopt --dry-run",
    "status": "status failing.yaml",
    "history": "history hospital --diff",
    "export": "export hospital -o out.csv",
    "verify": "verify hospital",
    "report": "report hospital.yaml",
    "check": "check",
    "pool": "pool people.csv",
    "risk": "risk hospital.yaml",
    "stress": "stress hospital.yaml --scenario offline --replicates 2",
    "evaluate": "evaluate calibration cooke.yaml",
}


def _default(name, value):
    # Where a study's warehouse is found is a matter of behaviour, which other tests cover.
    if name == "warehouse" or callable(value):
        return PRESENT
    return f"default {json.dumps(value, default=str)}"


def _arguments(owner, function):
    yield owner, PRESENT
    for variant in (*typing.get_overloads(function), function):
        parameters = inspect.signature(variant).parameters
        for position, (name, parameter) in enumerate(parameters.items()):
            if parameter.kind is parameter.VAR_KEYWORD:
                for options in typing.get_args(parameter.annotation):
                    yield from ((f"{owner}({key})", PRESENT) for key in options.__annotations__)
            elif parameter.kind is parameter.VAR_POSITIONAL:
                yield f"{owner}(*)", PRESENT
            elif variant is not function:
                yield f"{owner}({name})", PRESENT
            elif name != "self":
                is_required = parameter.default is parameter.empty
                promise = REQUIRED if is_required else _default(name, parameter.default)
                yield f"{owner}({name})", promise
                if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                    yield f"{owner} position {position}", name


def _members(path, kind, within=()):
    """What can be reached from a value of this type, by way of names and not of classes."""
    origin = typing.get_origin(kind)
    if origin is typing.Literal:
        yield from ((f"{path} = {word}", PRESENT) for word in typing.get_args(kind))
    elif typing.is_typeddict(kind) or origin in (dict, Mapping):
        yield f"{path}[]", PRESENT
        for value in typing.get_args(kind)[1:]:
            yield from _members(f"{path}[]", value, within)
    elif origin:
        for argument in typing.get_args(kind):
            yield from _members(path, argument, within)
    elif isinstance(kind, enum.EnumType):
        yield from ((f"{path} = {word.value}", PRESENT) for word in kind)
    elif dataclasses.is_dataclass(kind) and kind not in within:
        yield from _attributes(path, kind, (*within, kind))


def _attributes(path, kind, within):
    for name, hint in typing.get_type_hints(kind).items():
        if not name.startswith("_"):
            yield f"{path}.{name}", PRESENT
            yield from _members(f"{path}.{name}", hint, within)
    for name, member in inspect.getmembers(kind):
        if inspect.isfunction(member) and not name.startswith("_"):
            yield from _arguments(f"{path}.{name}", member)
        elif not name.startswith("_"):
            yield f"{path}.{name}", PRESENT


def python_names():
    public = {name: getattr(delphi, name) for name in delphi.__all__}
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    for name, value in public.items():
        if name not in classes:
            yield from _arguments(name, value)
            continue
        yield name, PRESENT
        yield from _members(name, value)
        for base, kind in (classes | {"Exception": Exception}).items():
            if base != name and issubclass(value, kind):
                yield f"{name} is a {base}", PRESENT
    yield from ((f"RunStopped.{name}", PRESENT) for name in vars(delphi.RunStopped("")))


def _app():
    [script] = entry_points(group="console_scripts", name="delphi")
    return import_module(script.module).app


def commands(path="delphi", command=None):
    command = command or typer.main.get_command(_app())
    yield path, PRESENT
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        names = [f"argument {arguments.index(one)}"] if one in arguments else one.opts
        for name in (*names, *one.secondary_opts):
            yield f"{path}({name})", REQUIRED if one.required else _default(one.name, one.default)
            if one.multiple or one.nargs == -1:
                yield f"{path}({name}) repeats", PRESENT
            yield from _members(f"{path}({name})", one.type_descriptor.annotation)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands(f"{path} {name}", subcommand)


def deployments():
    for deployment in yaml.safe_load(DEPLOYMENTS.read_text())["deployments"]:
        name, entry_point = deployment["name"], deployment["entrypoint"]
        yield name, entry_point
        yield from ((f"{name}({key})", value) for key, value in deployment["parameters"].items())
        flow = pkgutil.resolve_name(entry_point)
        yield f"{entry_point} name", flow.name
        yield from _arguments(entry_point, flow.fn)


def _fields(path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}", PRESENT
            yield from _fields(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(f"{path}[]", item)
    elif isinstance(value, str) and path.endswith((".status", ".source")):
        yield f"{path} = {value}", PRESENT
    elif value is not None:
        kind = "number" if type(value) in (int, float) else type(value).__name__
        yield f"{path} is {kind}", PRESENT


def _json_fields():
    for name, line in JSON_COMMANDS.items():
        done = CliRunner().invoke(_app(), [*line.split(), "--json"], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        yield from _fields(name, json.loads(done.stdout))


def _columns():
    query = """SELECT table_name || '.' || column_name, data_type FROM information_schema.columns
        ORDER BY table_name, ordinal_position"""
    return delphi.sql(query).rows()


def _move_an_estimate(project, server):
    refresh = pkgutil.resolve_name("delphi_flows.refresh:refresh")
    arguments = {"study": str(project.root / "moving.yaml"), "warehouse": str(project.root / "w")}
    for estimate in (0.1, 0.4):
        server.respond = lambda _, estimate=estimate: answer(estimate)
        asked, panel = [question("a", question=f"Is it {estimate}?")], {"size": 1, "rounds": 1}
        study = project.study(asked, panel, "moving.yaml", name="moving", alert_ratio=2)
        os.utime(study, (0, 0))  # a file that has just been saved is read twice
        if estimate == 0.1:
            delphi.run(**arguments)
    refresh(**arguments)


def _flow_runs(api):
    for flow in prefect_post(api, "/flows/filter"):
        for run in prefect_post(api, "/flow_runs/filter", flows={"id": {"any_": [flow["id"]]}}):
            yield flow["name"], PRESENT
            yield from ((f"{flow['name']}({name})", PRESENT) for name in run["parameters"])


def _events(api):
    ours = {"event": {"prefix": ["delphi."]}, "resource": {"labels": {"delphi.study": "moving"}}}
    for event in eventually(lambda: prefect_post(api, "/events/filter", filter=ours)["events"]):
        yield from _fields(event["event"], event["payload"])
        yield from ((f"{event['event']} {key}", value) for key, value in event["resource"].items())


def declared():
    """The parts that can be read off the code."""
    parts = {"python": python_names(), "commands": commands(), "deployments": deployments()}
    return {kind: dict(found) for kind, found in parts.items()}


def observed(project, api):
    """The parts that show in use. `project` is the working directory, and is empty."""
    unpack(project.root)
    with fixed_server() as server:
        _move_an_estimate(project, server)
        parts = {"json": dict(_json_fields()), "columns": dict(_columns())}
    return parts | {"flows": dict(_flow_runs(api)), "events": dict(_events(api))}
