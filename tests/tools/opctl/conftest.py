"""Runs the opctl that the environment variable OPCTL names, as a user would."""

import json
import os
import subprocess
from pathlib import Path

import pytest


class Opctl:
    def __init__(self, folder):
        self.folder = folder
        self.program = Path(os.environ["OPCTL"])

    def __call__(self, *words, status=0, **options):
        """Runs it in the folder, and requires this exit status."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        result = subprocess.run(
            [self.program, *map(str, words)], cwd=self.folder, text=True, check=False, **options
        )
        assert result.returncode == status, f"{result.stdout}\n{result.stderr}"
        return result

    def json(self, *words, status=0):
        return json.loads(self(*words, "--json", status=status).stdout)

    def error(self, *words, status=1, **options):
        """The one error that it reports, with nothing on stdout."""
        result = self(*words, status=status, **options)
        assert not result.stdout
        assert result.stderr.startswith("error: ")
        assert result.stderr.count("error: ") == 1
        return result.stderr


@pytest.fixture
def opctl(tmp_path):
    return Opctl(tmp_path)


@pytest.fixture(scope="session")
def planted():
    """The plugin whose operators have a bug each."""
    return os.environ["PLANTED_PLUGIN"]


@pytest.fixture(scope="session")
def planted_report(planted, tmp_path_factory):
    """What `opctl check` says of each of its operators."""
    opctl = Opctl(tmp_path_factory.mktemp("check"))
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
