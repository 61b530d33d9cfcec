"""What `opctl new` writes and refuses. tests/packages builds the result against an install."""

import os
import subprocess

import pytest


def new(folder, *arguments):
    command = [os.environ["OPCTL"], "new", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_an_elementwise_operator_takes_at_most_twenty_lines(tmp_path):
    assert new(tmp_path, "acme").returncode == 0
    source = (tmp_path / "acme/plugin.cpp").read_text()
    assert '"acme.softsign"' in source
    assert len(source.splitlines()) <= 20


def test_the_last_part_of_a_path_names_the_plugin(tmp_path):
    result = new(tmp_path, "deep/my-ops/", "--lang", "c")
    assert "deep/my-ops/build/libmy_ops.so" in result.stdout
    assert '"my_ops.square"' in (tmp_path / "deep/my-ops/plugin.c").read_text()


@pytest.mark.parametrize("arguments", [["3d"], ["a b"], ["."], ["acme", "--lang", "rust"], []])
def test_wrong_usage_writes_nothing(tmp_path, arguments):
    assert new(tmp_path, *arguments).returncode == 2
    assert not list(tmp_path.iterdir())


def test_a_name_that_is_taken_is_refused(tmp_path):
    result = new(tmp_path, "layout")
    assert result.returncode == 1
    assert "is taken" in result.stderr


def test_existing_work_is_left_alone(tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/plugin.cpp").write_text("mine")
    result = new(tmp_path, "acme")
    assert (result.returncode, result.stderr) == (1, "error: acme exists already\n")
    assert (tmp_path / "acme/plugin.cpp").read_text() == "mine"
