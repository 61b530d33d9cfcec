"""Exports each network and checks that Tenon's devices agree with each other and with PyTorch."""

import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import networks
import numpy as np
import torch
from host import Host, write_inputs

# The greatest relative error of an output, in the 2-norm.
TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 8e-2}

HEADINGS = ["Model", "Dtype", "GPU against CPU", "GPU against PyTorch", "Allowed", "Verdict"]


def export_once(path: Path, export: Callable[[Path], None]) -> None:
    """A mark tells a whole export from what a killed one has left."""
    mark = path.with_suffix(".exported")
    if not mark.exists():
        export(path)
        mark.touch()


@dataclass(frozen=True)
class Case:
    network: str
    dtype: str
    folder: Path

    def file(self, suffix: str) -> Path:
        return self.folder / f"{self.network}-{self.dtype}{suffix}"

    def build(self) -> torch.nn.Module:
        """The network. Its file is exported unless the folder has it already."""
        module = networks.build(self.network, getattr(torch, self.dtype))
        export_once(self.file(".onnx"), lambda path: networks.export(module, path))
        return module


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


def compare(case: Case, host: Host) -> tuple[float, float]:
    """The GPU's error against Tenon's CPU, and against PyTorch in float32 on the same weights."""
    module = case.build()
    inputs = networks.make_inputs(module, batch=3)
    input_file = write_inputs(inputs, case.file("-inputs.npz"))
    host.call("compare", case.file(".onnx"), input_file, case.file("-outputs.npz"))

    with np.load(input_file) as arrays, torch.inference_mode():
        expected = module.float()(*(torch.from_numpy(arrays[name]) for name in inputs))
    with np.load(case.file("-outputs.npz")) as arrays:
        on_device, on_cpu = torch.from_numpy(arrays["device"]), torch.from_numpy(arrays["cpu"])
    return relative_error(on_device, on_cpu), relative_error(on_device, expected)


def check(case: Case, host: Host) -> list[str]:
    """One row of the table. It ends in "ok" if the case passed."""
    torch.set_num_threads(1)
    try:
        errors = compare(case, host)
    except RuntimeError as error:
        print(f"{case.network} in {case.dtype}: {error}", flush=True)
        return [case.network, case.dtype, "", "", "", "FAILED"]

    allowed = TOLERANCES[case.dtype]
    verdict = "ok" if all(error < allowed for error in errors) else "FAILED"
    return [case.network, case.dtype, *(f"{e:.1e}" for e in (*errors, allowed)), verdict]


def check_all(cases: list[Case], host: Host) -> list[list[str]]:
    """Forks, to share the slow imports, and so must come before any use of CUDA."""
    with multiprocessing.get_context("fork").Pool() as pool:
        return pool.starmap(check, [(case, host) for case in cases], chunksize=1)
