"""The rows that time single calls and kernels."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import torch
from engines import Feeds, Setup, onnxruntime_on, tenon_on
from turns import Array, Contender, Outcome, in_process, in_program, race

TINY_NODES = 1000

# Takes the inputs, and then an output that it may write into. It returns the result.
PeerCall = Callable[..., Any]


@dataclass(frozen=True)
class Kernel:
    work: str
    inputs: dict[str, tuple[int, ...]]
    # The nodes that compute `y`, in ONNX's text form.
    nodes: str
    pytorch: PeerCall
    numpy: PeerCall


def numpy_softmax(x: Array, out: Array) -> Array:
    np.exp(np.subtract(x, x.max(-1, keepdims=True), out=out), out=out)
    out /= out.sum(-1, keepdims=True)
    return out


def numpy_layer_norm(x: Array, scale: Array, bias: Array, out: Array) -> Array:
    np.subtract(x, x.mean(-1, keepdims=True), out=out)
    out /= np.sqrt(np.square(out).mean(-1, keepdims=True) + 1e-5)
    out *= scale
    out += bias
    return out


def written_gelu(library: Any) -> PeerCall:
    def gelu(x: Any, out: Any) -> Any:
        inner = 0.7978846 * (x + 0.044715 * (x * x * x))
        return library.multiply(0.5 * x, 1 + library.tanh(inner), out=out)

    return gelu


def column_or_row_sums(axis: int) -> Kernel:
    return Kernel(
        f"sum of 4096x4096, axis {axis}",
        {"x": (4096, 4096)},
        f"axes = Constant<value_ints = [{axis}]>() y = ReduceSum<keepdims = 0>(x, axes)",
        lambda x, out: torch.sum(x, axis, out=out),
        lambda x, out: np.sum(x, axis, out=out),
    )


KERNELS = {
    "add": Kernel(
        "add, 16M", {"a": (2**24,), "b": (2**24,)}, "y = Add(a, b)",
        lambda a, b, out: torch.add(a, b, out=out),
        np.add,
    ),
    "sum0": column_or_row_sums(0),
    "sum1": column_or_row_sums(1),
    "softmax": Kernel(
        "softmax, 4096x1024", {"x": (4096, 1024)}, "y = Softmax(x)",
        lambda x, out: torch.softmax(x, -1, out=out),
        numpy_softmax,
    ),
    "layer_norm": Kernel(
        "layer norm, 4096x768", {"x": (4096, 768), "scale": (768,), "bias": (768,)},
        "y = LayerNormalization(x, scale, bias)",
        lambda x, scale, bias, _: torch.layer_norm(x, scale.shape, scale, bias),
        numpy_layer_norm,
    ),
    "transpose": Kernel(
        "transpose, 4096x4096", {"x": (4096, 4096)}, "y = Transpose(x)",
        lambda x, out: out.copy_(x.T),
        lambda x, out: np.positive(x.T, out=out),
    ),
    "matmul": Kernel(
        "matmul, 1024x1024x1024", {"a": (1024, 1024), "b": (1024, 1024)}, "y = MatMul(a, b)",
        lambda a, b, out: torch.matmul(a, b, out=out),
        np.matmul,
    ),
}  # fmt: skip

GELU = Kernel(
    "GELU written as 8 operators, 4M",
    {"x": (2**22,)},
    """
    three = Constant<value_float = 3.0>()
    cubic = Constant<value_float = 0.044715>()
    slope = Constant<value_float = 0.7978846>()
    one = Constant<value_float = 1.0>()
    half = Constant<value_float = 0.5>()
    cubed = Pow(x, three)
    bend = Mul(cubed, cubic)
    bent = Add(x, bend)
    argument = Mul(bent, slope)
    curve = Tanh(argument)
    gate = Add(curve, one)
    halved = Mul(x, half)
    y = Mul(halved, gate)
    """,
    written_gelu(torch),
    written_gelu(np),
)


def write_model(path: Path, inputs: dict[str, tuple[int, ...]], nodes: str) -> Path:
    declared = ", ".join(f"float{list(shape)} {name}" for name, shape in inputs.items())
    header = '<ir_version: 9, opset_import: ["" : 20, "acme" : 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} work ({declared}) => (y) {{ {nodes} }}"), path)
    return path


def random_feeds(inputs: dict[str, tuple[int, ...]]) -> Feeds:
    generator = np.random.default_rng(0)
    return {name: generator.standard_normal(shape, np.float32) for name, shape in inputs.items()}


def library_call(name: str, call: PeerCall, operands: list[Any]) -> Contender:
    return in_process(name, lambda: call(*operands), np.asarray(call(*operands)))


def kernel_row(kernel: Kernel, setup: Setup, passes: str = "all") -> Iterator[Outcome]:
    feeds = random_feeds(kernel.inputs)
    model = write_model(setup.scratch / "kernel.onnx", kernel.inputs, kernel.nodes)
    session = onnxruntime_on(setup, model, [feeds])

    def operands() -> list[Array]:
        return [*feeds.values(), np.empty_like(session.result)]

    with torch.inference_mode(), tenon_on(setup, model, [feeds], passes) as tenon:
        pytorch = library_call("PyTorch", kernel.pytorch, list(map(torch.from_numpy, operands())))
        numpy = library_call("NumPy", kernel.numpy, operands())
        yield race(kernel.work, [tenon, session, pytorch, numpy])


def gelu_rows(setup: Setup) -> Iterator[Outcome]:
    yield from kernel_row(GELU, setup)
    yield from kernel_row(replace(GELU, work="GELU fused, but not recognised"), setup, "fuse")


def third_party_row(setup: Setup) -> Iterator[Outcome]:
    """Neither chain is rewritten: only the one without the plugin could be recognised."""
    stream = [random_feeds(GELU.inputs)]
    nodes = GELU.nodes.replace("Pow(x, three)", "acme.cube(x)")
    mixed = write_model(setup.scratch / "mixed.onnx", GELU.inputs, nodes)
    plain = write_model(setup.scratch / "plain.onnx", GELU.inputs, GELU.nodes)
    with (
        tenon_on(setup, mixed, stream, "fuse") as tenon,
        tenon_on(setup, plain, stream, "fuse", "the chain without it") as without,
    ):
        yield race("GELU fused, with a third party's operator", [tenon, without])


def tiny_node_row(setup: Setup) -> Iterator[Outcome]:
    inputs: dict[str, tuple[int, ...]] = {"x": (1,)}
    names = ["x", *(f"sum{number}" for number in range(1, TINY_NODES)), "y"]
    nodes = " ".join(f"{names[node + 1]} = Add({names[node]}, x)" for node in range(TINY_NODES))
    model = write_model(setup.scratch / "chain.onnx", inputs, nodes)

    stream = [random_feeds(inputs)]
    with tenon_on(setup, model, stream, "none") as tenon:
        contenders = [tenon, onnxruntime_on(setup, model, stream)]
        yield race("one tiny unfused node", contenders, share=1 / TINY_NODES)


def built_libtorch_contender(setup: Setup) -> Path:
    source = Path(__file__).with_name("libtorch_contender.cpp")
    wheel = Path(torch.__file__).parent
    program = setup.scratch / "libtorch_contender"
    compiled = program.with_suffix(".o")

    flags = ["-std=c++20", "-O2", "-DNDEBUG", f"-isystem{wheel / 'include'}"]
    subprocess.run(["ccache", "g++", *flags, "-c", source, "-o", compiled], check=True)
    libraries = [f"-L{wheel / 'lib'}", f"-Wl,-rpath,{wheel / 'lib'}", "-ltorch_cpu", "-lc10"]
    link = ["g++", "-fuse-ld=mold", "-pthread"]
    subprocess.run([*link, compiled, *libraries, "-o", program], check=True)
    return program


def eager_row(setup: Setup) -> Iterator[Outcome]:
    with (
        in_program([setup.programs / "tenon_contender", setup.threads, "add"]) as tenon,
        in_program([built_libtorch_contender(setup)]) as libtorch,
    ):
        contenders = [Contender("Tenon", tenon), Contender("libtorch", libtorch)]
        yield race("eager add of two scalars", contenders)
