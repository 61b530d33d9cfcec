"""What `opctl new` writes and refuses. tests/packages builds the result against an install."""

import resource
import signal
import tomllib

import pytest


def test_an_elementwise_operator_takes_at_most_twenty_lines(opctl, tmp_path):
    assert opctl.call("new", "acme").returncode == 0
    source = (tmp_path / "acme/plugin.cpp").read_text()
    assert '"acme.softsign"' in source
    assert len(source.splitlines()) <= 20


def test_the_last_part_of_a_path_names_the_plugin(opctl, tmp_path):
    result = opctl.call("new", "deep/my-ops/", "--lang", "c")
    assert "deep/my-ops/build/libmy_ops.so" in result.stdout
    assert '"my_ops.square"' in (tmp_path / "deep/my-ops/plugin.c").read_text()


@pytest.mark.parametrize("language", ["c++", "c"])
def test_the_entry_point_of_the_wheel_names_where_it_installs(opctl, tmp_path, language):
    opctl("new", "acme", "--lang", language)
    project = tomllib.loads((tmp_path / "acme/pyproject.toml").read_text())
    assert project["project"]["entry-points"] == {"tenon.plugins": {"acme": "tenon_plugins.acme"}}
    assert project["tool"]["scikit-build"]["wheel"]["install-dir"] == "tenon_plugins/acme"


@pytest.mark.parametrize("arguments", [["3d"], ["a b"], ["."], ["acme", "--lang", "rust"], []])
def test_wrong_usage_writes_nothing(opctl, tmp_path, arguments):
    assert opctl.call("new", *arguments).returncode == 2
    assert not list(tmp_path.iterdir())


def test_a_name_that_is_taken_is_refused(opctl):
    result = opctl.call("new", "layout")
    assert result.returncode == 1
    assert "is taken" in result.stderr


def test_existing_work_is_left_alone(opctl, tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/plugin.cpp").write_text("mine")
    result = opctl.call("new", "acme")
    assert (result.returncode, result.stderr) == (1, "error: acme exists already\n")
    assert (tmp_path / "acme/plugin.cpp").read_text() == "mine"


def test_a_failed_attempt_does_not_block_the_next(opctl):
    def fill_the_disk_after_one_file():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    assert "plugin.c" in opctl.error(
        "new", "acme", "--lang=c", preexec_fn=fill_the_disk_after_one_file
    )
    opctl("new", "acme")
