"""The command line as a whole, and the commands that need no model."""

import re
import shlex
from pathlib import Path

import pytest

COMMANDS = [
    "bench",
    "bundle",
    "check",
    "compare",
    "convert",
    "describe",
    "infer",
    "list",
    "new",
    "plugins",
    "run",
    "show",
    "verify",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_a_command_and_its_examples_use_its_options(opctl, command):
    assert re.search(rf"^\s+{command}\s", opctl("--help").stdout, re.MULTILINE)

    options, _, examples = opctl(command, "--help").stdout.partition("Examples:")
    assert f"opctl {command}" in examples
    assert "--plugin" in options
    for word in shlex.split(examples):
        assert not word.startswith("--") or word in options


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "a command is required"),
        (["lsit"], "did you mean 'list'?"),
        (["list", "--colour"], "--colour"),
        (["describe"], "OP is required"),
        (["run", "model.onnx", "--mode", "fast"], "--mode"),
        (["run", "model.onnx", "--threads", "-1"], "--threads"),
        (["bench", "model.onnx", "--seconds", "nan"], "--seconds"),
        (["list", "--option", "tf32"], "KEY=VALUE"),
    ],
)
def test_wrong_usage_has_status_2(opctl, words, message):
    assert message in opctl.error(*words, status=2)


def test_list_gives_each_operator_in_json(opctl):
    (stack,) = [op for op in opctl.json("list") if op["name"] == "stack"]
    assert "cpu" in stack.pop("devices")
    assert stack == {"name": "stack", "version": 1, "plugin": "layout", "gradient": "hook"}


def test_list_takes_a_part_of_a_name_or_wildcards(opctl):
    assert [op["name"] for op in opctl.json("list", "argm")] == ["argmax", "argmin"]
    assert [op["name"] for op in opctl.json("list", "arg*x")] == ["argmax"]
    assert opctl.json("list", "stak") == []
    assert "did you mean 'stack'?" in opctl("list", "stak").stdout


def test_list_aligns_its_columns(opctl):
    heading, *rows = opctl("list", "softmax").stdout.splitlines()
    assert len(rows) >= 2
    assert all(row[heading.index("DEVICES") :].startswith("cpu") for row in rows)


def test_list_narrows_to_a_named_plugins_device(opctl, planted):
    listed = opctl.json("list", "planted.", "--plugin", planted, "--device", "annex")
    names = [op["name"] for op in listed]
    assert names == ["planted.decomposition", "planted.device", "planted.sound"]


def test_describe_shows_the_schema(opctl):
    text = opctl("describe", "stack").stdout
    assert text.startswith("stack(items...; axis=0) -> stacked\n")
    assert "stack([1., 2.], [3., 4.], axis=1) = [[1., 3.], [2., 4.]]" in text

    schema = opctl.json("describe", "stack")
    assert [slot["variadic"] for slot in schema["inputs"]] == [True]
    assert schema["attributes"] == [
        {"name": "axis", "type": "int", "required": False, "default": "0"}
    ]


def test_describe_suggests_a_name(opctl):
    assert "did you mean 'softmax'?" in opctl.error("describe", "sofmax")


def test_plugins_tells_loaded_from_deferred(opctl):
    report = opctl.json("plugins")
    statuses = {plugin["name"]: plugin["status"] for plugin in report["plugins"]}
    assert (statuses["layout"], statuses["onnx"]) == ("loaded", "deferred")
    assert {"name": "cpu", "plugin": "cpu", "count": 1, "reason": ""} in report["devices"]


def test_a_cut_plugin_is_listed_if_found_and_an_error_if_named(opctl, planted, monkeypatch):
    cut = opctl.folder / "libcut.so"
    cut.write_bytes(Path(planted).read_bytes()[:5000])
    assert "libcut.so" in opctl.error("list", "--plugin", cut)

    monkeypatch.setenv("TENON_PLUGIN_PATH", str(opctl.folder))
    (found,) = [plugin for plugin in opctl.json("plugins")["plugins"] if plugin["path"] == str(cut)]
    assert found["status"] == "refused"
    assert found["reason"]


def test_a_full_disk_is_an_error(opctl):
    with Path("/dev/full").open("w") as full:
        opctl.error("list", stdout=full)
