"""Plugins that other distributions install, and name by an entry point."""

import os
import shutil
import subprocess
import sys

import pytest

SOFTSIGN = "import tenon; print(tenon.my_plugin.softsign([3.0]).item())"

# The build tree's package has no opctl inside it.
OPCTL = """
import os, sys, tenon._opctl
execve = os.execve
os.execve = lambda _, words, environment: execve(sys.argv[1], words[1:], environment)
tenon._opctl.main()
"""


@pytest.fixture
def python(tmp_path, plugin_file):
    """Runs a script where the template's plugin is installed as its wheel would be."""
    folder = tmp_path / "tenon_plugins/my_plugin"
    folder.mkdir(parents=True)
    shutil.copy(plugin_file("template_cpp"), folder)
    metadata = tmp_path / "my_plugin-0.1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my_plugin\nVersion: 0.1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[tenon.plugins]\nmy_plugin = tenon_plugins.my_plugin\ngone = tenon_plugins.gone\n"
    )

    path = os.pathsep.join([str(tmp_path), *sys.path])
    return lambda *words: subprocess.check_output(
        [sys.executable, "-c", *words], env=os.environ | {"PYTHONPATH": path}, text=True
    )


def test_the_package_finds_it(python):
    assert python(SOFTSIGN) == "0.75\n"


def test_its_opctl_finds_it(python, plugin_file):
    opctl = plugin_file("template_cpp").parents[2] / "bin/opctl"
    assert python(OPCTL, opctl, "describe", "my_plugin.softsign").startswith(
        "my_plugin.softsign(x)"
    )
