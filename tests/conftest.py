"""Runs the opctl that the environment variable OPCTL names, as a user would."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


class Opctl:
    def __init__(self, folder):
        self.folder = folder
        self.program = Path(os.environ["OPCTL"])

    def call(self, *words, **options):
        """Runs it in the folder, however that ends."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [self.program, *map(str, words)]
        return subprocess.run(command, cwd=self.folder, text=True, timeout=600, **options)

    def __call__(self, *words, status=0, **options):
        """Runs it, and requires this exit status."""
        result = self.call(*words, **options)
        assert result.returncode == status, f"{result.stdout}\n{result.stderr}"
        return result

    def output(self, *words):
        return self(*words).stdout

    def json(self, *words, status=0):
        return json.loads(self(*words, "--json", status=status).stdout)

    def error(self, *words, status=1, **options):
        """The one error that it reports. Only `verify` prints something besides."""
        result = self(*words, status=status, **options)
        assert words[:1] == ("verify",) or not result.stdout
        assert result.stderr.startswith("error: "), result.stderr
        assert "\nerror: " not in result.stderr
        return result.stderr

    def infer(self, model, *options):
        return self.json("infer", model, *options)

    def write(self, name, content):
        """Saves bytes, or anything else as JSON, and returns the name."""
        is_bytes = isinstance(content, bytes)
        (self.folder / name).write_bytes(content if is_bytes else json.dumps(content).encode())
        return name

    def text_model(self, text, opset=18):
        """Saves ONNX text, with a header unless it has one, and returns the file."""
        header = "" if text.startswith("<") else f'<ir_version: 9, opset_import: ["" : {opset}]>\n'
        path = self.folder / "model.onnxtxt"
        path.write_text(header + text)
        return path

    def run_arguments(self, model, inputs):
        np.savez(self.folder / "in.npz", **inputs)
        return ["run", model, "--input", "in.npz", "--output", "out.npz", "--threads", 1]

    def run(self, model, inputs, *options):
        """The outputs of a model, in order."""
        self.output(*self.run_arguments(model, inputs), *options)
        with np.load(self.folder / "out.npz") as outputs:
            return list(outputs.values())


@pytest.fixture
def opctl(tmp_path):
    return Opctl(tmp_path)


@pytest.fixture(scope="session")
def session_opctl(tmp_path_factory):
    return Opctl(tmp_path_factory.mktemp("opctl"))
