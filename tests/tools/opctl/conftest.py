import os

import pytest


@pytest.fixture(scope="session")
def planted():
    """The plugin whose operators have a bug each."""
    return os.environ["PLANTED_PLUGIN"]


@pytest.fixture(scope="session")
def planted_report(planted, session_opctl):
    """What `opctl check` says of each of its operators."""
    opctl = session_opctl
    hanging = opctl.json("check", planted, "--op", "planted.hang", "--timeout", 2, status=1)
    others = [
        f"--op={op['name']}"
        for op in opctl.json("list", "planted.", "--plugin", planted)
        if op["name"] != "planted.hang"
    ]
    report = opctl.json("check", planted, *others, status=1)
    return {
        op["name"].removeprefix("planted."): op for op in report["operators"] + hanging["operators"]
    }
