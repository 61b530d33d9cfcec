"""Enters Tenon and ONNX Runtime as contenders on an ONNX file."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from turns import Array, Contender, in_process, in_program

Feeds = dict[str, Array]


@dataclass(frozen=True)
class Setup:
    build: Path
    cache: Path
    scratch: Path
    threads: int

    @property
    def programs(self) -> Path:
        return self.build / "benchmarks"

    @property
    def opctl(self) -> Path:
        return self.build / "bin" / "opctl"

    def python_host(self, script: str, *arguments: object) -> list[object]:
        """The command for a script that imports Tenon, which needs the pinned environment."""
        python = ["env", f"PYTHONPATH={self.build / 'python'}", "python"]
        return [*python, Path(__file__).with_name(script), *arguments, "--threads", self.threads]

    def save(self, feeds: Feeds, number: int = 0) -> Path:
        path = self.scratch / f"inputs{number}.npz"
        np.savez(path, allow_pickle=False, **feeds)
        return path


@contextmanager
def tenon_on(
    setup: Setup, model: Path, stream: Sequence[Feeds], passes: str = "all", name: str = "Tenon"
) -> Iterator[Contender]:
    """`passes` chooses the compiler's work: all, fuse (without rewrites) or none."""
    inputs = [setup.save(feeds, number) for number, feeds in enumerate(stream)]
    result = setup.scratch / "result.npz"
    command = [setup.programs / "tenon_contender", setup.threads, "model", passes, model, result]
    with in_program([*command, *inputs]) as take_turn, np.load(result) as outputs:
        first, *further = outputs.values()
        yield Contender(name, take_turn, first, further)


def open_session(model: Path, threads: int, optimises: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxruntime_on(setup: Setup, model: Path, stream: Sequence[Feeds]) -> Contender:
    """With one set of inputs and one output, it is spared Python's conversions and allocations."""
    session = open_session(model, setup.threads)
    result, *further = session.run(None, stream[0])
    if len(stream) > 1 or further:
        endless = itertools.cycle(stream)
        return in_process(
            "ONNX Runtime", lambda: session.run(None, next(endless)), result, *further
        )

    binding = session.io_binding()
    for name, value in stream[0].items():
        binding.bind_cpu_input(name, value)
    output = onnxruntime.OrtValue.ortvalue_from_numpy(np.empty_like(result))
    binding.bind_ortvalue_output(session.get_outputs()[0].name, output)
    return in_process("ONNX Runtime", lambda: session.run_with_iobinding(binding), result)
