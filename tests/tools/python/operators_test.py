"""Operators come from the registry, with what their schemas say."""

import doctest
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tenon


def test_a_plugins_operators_are_callable_once_it_is_loaded(plugin_file):
    assert not hasattr(tenon, "my_plugin")
    assert tenon.load_plugin(plugin_file("template_cpp")).status == "loaded"
    assert tenon.my_plugin.softsign([-3.0, 1.0]).tolist() == [-0.75, 0.5]
    assert dir(tenon.my_plugin) == ["softsign"]


def test_signatures_and_docstrings_come_from_schemas(plugin_file):
    tenon.load_plugin(plugin_file("acme"))
    assert str(inspect.signature(tenon.acme.rms_norm)) == (
        "(x: ArrayLike, weight: ArrayLike, epsilon: float = 1e-06, *, "
        "device: Device | str | None = None) -> Tensor"
    )
    assert tenon.acme.rms_norm.__doc__.startswith("Divides each row by its root mean square")
    assert all(inspect.signature(tenon.operator(name)) for name in tenon.operators())


def test_only_public_names_show():
    shown = {name for name in vars(tenon) if not name.startswith("_")}
    assert shown - set(dir(tenon)) <= {"if_", "stubs"}
    assert (tenon.Tensor.__module__, tenon.FileError.__module__) == ("tenon", "tenon")


def test_several_outputs_are_a_tuple():
    assert [part.tolist() for part in tenon.ops.split([1, 2, 3], [1, 2], count=2)] == [[1], [2, 3]]
    assert len(tenon.ops.split([1], count=1)) == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tenon.stak, AttributeError, "did you mean 'stack'"),
        (lambda: tenon.sum(1, keepdim=True), TypeError, "did you mean 'keepdims'"),
        (lambda: tenon.sum(1, 0, axis=0), TypeError, "multiple values"),
        (lambda: tenon.abs(1, 2), TypeError, "at most 1 positional"),
        (lambda: tenon.stack([1], axis="0"), TypeError, "'axis' must be of type int, not str"),
        (lambda: tenon.ops.sort([[1]], axis=None), TypeError, "an integer for 'axis', not None"),
        (lambda: tenon.stack(3), TypeError, "a sequence of tensors for 'items'"),
        (lambda: tenon.zeros(1).exp(), AttributeError, r"as in tenon.exp\(x\)"),
        (lambda: {tenon.zeros(1)}, TypeError, "unhashable"),
        (lambda: tenon.asarray([2**70]), TypeError, "at most 64 bits"),
        (lambda: tenon.compile(3), TypeError, "not int"),
        (lambda: tenon.write_tensors("t.npz", {1: 2}), TypeError, "name must be a str"),
        (lambda: tenon.Parameters()["absent"], KeyError, "absent"),
        (lambda: tenon.add(1), tenon.InvalidInputError, "is missing"),
        (lambda: tenon.zeros(1, dtype="float33"), ValueError, "float33"),
        (lambda: tenon.zeros(1, device="abacus"), NotImplementedError, "abacus"),
        (lambda: tenon.zeros(2**58), MemoryError, "memory"),
        (lambda: tenon.load_plugin("libabsent.so"), OSError, "libabsent.so"),
        (lambda: tenon.zeros(1) + tenon.configure(threads=1), ValueError, "before any other use"),
    ],
)
def test_mistakes_are_exceptions(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_error_has_the_cores_message_and_parts():
    with pytest.raises(tenon.Error, match=r"float32 \(3,\)") as caught:
        tenon.zeros(2) + tenon.zeros(3)
    assert (caught.value.op, caught.value.cause) == ("add", "the shapes do not broadcast")


def test_falling_back_from_a_device_warns(plugin_file):
    tenon.load_plugin(plugin_file("toy_device"))
    x = tenon.asarray([-1.0], device="toy")
    with pytest.warns(RuntimeWarning, match="abs: no kernel on toy"):
        assert repr(abs(x + x)) == "Tensor([2.], dtype=float32, device='toy')"


def test_the_stub_lets_a_type_checker_find_mistakes(tmp_path):
    (tmp_path / "use.py").write_text(
        "import tenon\n"
        "x: tenon.Tensor = tenon.sum(tenon.zeros((2, 3), dtype=tenon.int8) + 1, axis=0)\n"
        "x = tenon.pow(tenon.clip(x.mT, min=0), tenon.pi)\n"
        "tenon.stack([x], axis='0')\n"
    )
    environment = os.environ | {"MYPYPATH": str(Path(tenon.__file__).parents[1])}
    del environment["PYTHONPATH"]
    command = [sys.executable, "-m", "mypy", "--no-error-summary", "use.py"]
    report = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert [line.split(" has ")[0] for line in report.stdout.splitlines()] == [
        'use.py:4: error: Argument "axis" to "stack"'
    ]


def test_the_manual_tells_the_truth(root, plugin_file, monkeypatch):
    monkeypatch.chdir(root)
    page = str(root / "docs/python.md")
    result = doctest.testfile(page, False, globs={"path_of_libacme": plugin_file("acme")})
    assert (result.failed, result.attempted > 0) == (0, True)
