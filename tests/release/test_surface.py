"""Nothing that was public in the first release is gone. Additions are free."""

import json

from tests.release.surface import PRESENT, REQUIRED, SNAPSHOT, declared, observed

RELEASED = json.loads(SNAPSHOT.read_text())


def broken_promises(released, today):
    for name, promise in released.items():
        if name not in today:
            yield f"{name} is gone"
        elif PRESENT not in (promise, today[name]) and promise not in (REQUIRED, today[name]):
            yield f"{name}: {promise} became {today[name]}"
    for name, promise in today.items():
        is_of_released = name.partition("(")[0] in released
        if promise == REQUIRED and is_of_released and released.get(name) != REQUIRED:
            yield f"{name} is now required"


def assert_kept(surface):
    broken = [
        f"{kind}: {line}"
        for kind, today in surface.items()
        for line in broken_promises(RELEASED[kind], today)
    ]
    assert not broken, "\n".join(broken)


def test_python_names_commands_and_deployments_are_kept():
    assert_kept(declared())


def test_json_fields_columns_flows_and_events_are_kept(folder, prefect_api):
    assert_kept(observed(folder, prefect_api))


def test_only_a_removal_or_a_change_breaks_a_promise():
    released = {"f": PRESENT, "f(a)": REQUIRED, "f(b)": "default 1", "f(c)": "default 1"}
    grown = released | {"f(a)": "default 0", "f(d)": "default 1", "g": PRESENT, "g(a)": REQUIRED}
    assert list(broken_promises(released, grown)) == []
    changed = {"f": PRESENT, "f(a)": REQUIRED, "f(b)": "default 2", "f(d)": REQUIRED}
    assert list(broken_promises(released, changed)) == [
        "f(b): default 1 became default 2",
        "f(c) is gone",
        "f(d) is now required",
    ]
