"""Runs the example as its readers would. EXAMPLE_TRAIN_DEVICE chooses the device."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

LOOPBACK = {"HYDRA_IFACE": "lo", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "UCX_TLS": "self,sm"}


def run(*flags, launcher=()):
    device = os.environ.get("EXAMPLE_TRAIN_DEVICE", "cpu")
    command = [*launcher, os.environ["EXAMPLE_TRAIN"], f"--device={device}", *map(str, flags)]
    environment = os.environ | LOOPBACK
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)


def train(*flags, launcher=()):
    """The loss and accuracy of each step, by its number."""
    result = run("--report-every=1", *flags, launcher=launcher)
    assert result.returncode == 0, result.stderr
    lines = re.findall(r"step +(\d+)  loss (\S+)  accuracy +(\S+)%", result.stdout)
    return {int(step): (float(loss), float(accuracy)) for step, loss, accuracy in lines}


def floats_of(checkpoint):
    content = checkpoint.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.frombuffer(content[start:][slice(*entry["data_offsets"])], np.float32)
        for name, entry in json.loads(content[8:start]).items()
        if entry["dtype"] == "F32"
    }


@pytest.mark.parametrize("mode", ["eager", "graph", "compiled"])
def test_the_first_losses_are_pytorchs(mode):
    expected = np.loadtxt(Path(__file__).with_name("pytorch_losses.txt"))
    losses = [loss for loss, _ in train("--steps=20", f"--mode={mode}").values()]
    np.testing.assert_allclose(losses, expected, rtol=1e-4)


def test_it_learns():
    progress = train("--steps=150")
    assert np.mean([progress[step][1] for step in range(141, 151)]) > 80


def test_resuming_ends_where_an_unbroken_run_does(tmp_path):
    unbroken, resumed = tmp_path / "unbroken.safetensors", tmp_path / "resumed.safetensors"
    train("--steps=6", "--checkpoint", unbroken)
    train("--steps=4", "--checkpoint", resumed)
    assert list(train("--steps=6", "--checkpoint", resumed)) == [5, 6]
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_a_damaged_checkpoint_is_reported_and_left_alone(tmp_path):
    checkpoint = tmp_path / "cut.safetensors"
    train("--steps=0", "--checkpoint", checkpoint)
    cut = checkpoint.read_bytes()[:-1]
    checkpoint.write_bytes(cut)

    result = run("--checkpoint", checkpoint)
    assert result.returncode == 1
    assert re.match(r"error: .*cut\.safetensors: the file is cut short", result.stderr)
    assert checkpoint.read_bytes() == cut


@pytest.mark.skipif("MPIEXEC" not in os.environ, reason="the build has no MPI")
def test_two_processes_reach_the_weights_of_one_with_the_doubled_batch(tmp_path):
    one, two = tmp_path / "one.safetensors", tmp_path / "two.safetensors"
    train("--steps=10", "--batch=32", "--checkpoint", one)
    shared = ["--steps=10", "--batch=16", "--threads=1", "--distributed", "--checkpoint", two]
    train(*shared, launcher=[os.environ["MPIEXEC"], "-n", "2"])

    expected, reached = floats_of(one), floats_of(two)
    assert reached.keys() == expected.keys()
    assert len(expected) == 12
    for name, weights in expected.items():
        assert np.linalg.norm(reached[name] - weights) < 1e-4 * np.linalg.norm(weights), name
