"""Runs opctl as a user would, in a scratch folder."""

import json
import os
import subprocess

import numpy as np
import pytest


class Opctl:
    def __init__(self, folder):
        self.folder = folder

    def call(self, *arguments):
        command = [os.environ["OPCTL"], *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)

    def output(self, *arguments):
        """What a command that must succeed prints."""
        result = self.call(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def error(self, *arguments):
        """The one error of a command that must fail."""
        result = self.call(*arguments)
        assert result.returncode == 1, result.stdout + result.stderr
        assert result.stderr.startswith("error: "), result.stderr
        assert "\nerror: " not in result.stderr
        return result.stderr

    def infer(self, model, *options):
        return json.loads(self.output("infer", model, "--json", *options))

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


@pytest.fixture(params=["eager", "graph", "compiled"])
def mode(request):
    return request.param
