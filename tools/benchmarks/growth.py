"""How the time to import, infer and compile a model grows from 10,000 nodes to 100,000.

    tools/dev exec python tools/benchmarks/growth.py build/release/bin/opctl

It prints the ratio of the two times, which is 10 for linear growth.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

ROUNDS = 3
SIZES = (10_000, 100_000)

# For each shape of graph, the operator of a node and the earlier values that it reads.
SHAPES: dict[str, Callable[[int], tuple[str, list[int]]]] = {
    "an elementwise chain": lambda node: ("Add", [node, 0]),
    "products and softmaxes": lambda node: (
        ("MatMul", [node, 0]) if node % 2 else ("Softmax", [node])
    ),
    "values that live long": lambda node: ("Max", [node, node // 2]),
}


def save_model(path: Path, shape: str, count: int) -> None:
    nodes = []
    for node in range(count):
        op, inputs = SHAPES[shape](node)
        nodes.append(helper.make_node(op, [f"v{value}" for value in inputs], [f"v{node + 1}"]))

    first, last = (
        helper.make_tensor_value_info(f"v{value}", onnx.TensorProto.FLOAT, ["N", 4, 4])
        for value in (0, count)
    )
    onnx.save(helper.make_model(helper.make_graph(nodes, "growth", [first], [last])), path)


def costs(opctl: Path, model: Path, inputs: Path) -> list[float]:
    """The seconds to import; to import and infer; and to reach a first result."""
    report = json.loads(
        subprocess.check_output([opctl, "bench", model, "--input", inputs, "--seconds=0", "--json"])
    )
    start = time.perf_counter()
    subprocess.run([opctl, "infer", model], check=True, stdout=subprocess.DEVNULL)
    inferring = time.perf_counter() - start
    return [report["load_ms"] / 1e3, inferring, report["first_result_ms"] / 1e3]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("opctl", type=Path)
    opctl = parser.parse_args().opctl

    print("| Graph | Import | With inference | To a first result |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        model, inputs = Path(folder, "model.onnx"), Path(folder, "x.npy")
        np.save(inputs, np.ones((1, 4, 4), np.float32))
        for shape in SHAPES:
            times = []
            for count in SIZES:
                save_model(model, shape, count)
                times.append(np.median([costs(opctl, model, inputs) for _ in range(ROUNDS)], 0))
            cells = [
                f"{large / small:.1f} ({large:.2f} s)" for small, large in zip(*times, strict=True)
            ]
            print("|", " | ".join([shape, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
