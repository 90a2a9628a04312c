"""Commands hand their options on by name, which the type checker cannot follow."""

from inspect import signature

import pytest

import scalable_delphi as delphi
from delphi_cli.app import app

PASSING_ON = [
    "approve",
    "verify",
    "export",
    "history",
    "pool",
    "report",
    "risk",
    "run",
    "serve",
    "status",
    "stress",
]


@pytest.mark.parametrize("name", PASSING_ON)
def test_every_option_is_an_argument_of_the_python_function(name):
    (command,) = (c.callback for c in app.registered_commands if c.callback.__name__ == name)
    options = signature(command).parameters.keys() - {"as_json", "studies", "sources"}
    signature(getattr(delphi, name)).bind_partial(**dict.fromkeys(options))
