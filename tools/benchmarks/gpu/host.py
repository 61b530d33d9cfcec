"""Runs Tenon's side of a comparison, which is the program gpu_bench."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch


@dataclass(frozen=True)
class Host:
    program: Path
    device: str

    log: Path
    """Gets the runtime's messages, such as the time of each method that it tried."""

    captures: bool = False

    def call(self, *arguments: str | Path) -> dict[str, Any]:
        """The program's report. Raises RuntimeError with its message if it fails."""
        command = [self.program, "--device", self.device, *arguments]
        if self.captures:
            command.append("--capture")
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        with self.log.open("a") as log:
            log.write(f"$ {' '.join(map(str, command))}\n{result.stderr}{result.stdout}")
        if result.returncode != 0:
            _, found, cause = result.stderr.rpartition("error: ")
            raise RuntimeError(cause.strip() if found else f"exit status {result.returncode}")

        report: dict[str, Any] = json.loads(result.stdout)
        return report


def write_inputs(inputs: dict[str, torch.Tensor], path: Path) -> Path:
    """NumPy has no bfloat16, so floats travel as float32 and the program narrows them again."""
    arrays = {
        name: (tensor.float() if tensor.is_floating_point() else tensor).numpy()
        for name, tensor in inputs.items()
    }
    np.savez(path, **arrays)
    return path
