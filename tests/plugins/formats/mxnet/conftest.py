import gzip
import json
import os
import subprocess

import numpy as np
import pytest
from samples import RECORDED


class Opctl:
    """Runs opctl in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0):
        command = [os.environ["OPCTL"], *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stdout if status == 0 else result.stderr

    def write(self, name, content):
        is_bytes = isinstance(content, bytes)
        (self.folder / name).write_bytes(content if is_bytes else json.dumps(content).encode())
        return name

    def run(self, model, inputs, *options, status=0):
        """The outputs in order, or the error."""
        for index, (name, array) in enumerate(inputs.items()):
            np.save(self.folder / f"{index}.npy", array)
            options += ("--input", f"{name}={index}.npy")
        error = self("run", model, *options, "--output", "out.npz", status=status)
        return list(np.load(self.folder / "out.npz").values()) if status == 0 else error

    def infer(self, model, *options):
        return json.loads(self("infer", model, "--json", *options))


@pytest.fixture
def opctl(tmp_path):
    return Opctl(tmp_path)


@pytest.fixture(scope="session")
def recorded():
    return json.loads(gzip.decompress((RECORDED / "results.json.gz").read_bytes()))
