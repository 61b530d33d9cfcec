"""Times kernels and models in Tenon and in PyTorch, the same way on both sides."""

import statistics
import time
from collections.abc import Callable

import networks
import torch
from agreement import Case
from host import Host, write_inputs

Work = Callable[[], object]

COLUMNS = 4096
SECONDS = 0.2
KERNEL_BURST = 20
SCALAR_BURST = 1000

KERNEL_HEADINGS = ["Kernel", "Tenon (µs)", "Of copy bandwidth", "PyTorch (µs)", "Speed-up"]
MODEL_HEADINGS = [
    "Model",
    "Batch",
    "Tenon (µs)",
    "PyTorch eager (µs)",
    "Speed-up",
    "PyTorch graph (µs)",
    "Speed-up",
]


def median_microseconds(work: Work, burst: int) -> float:
    """The time of one call, where the host waits for the device after each `burst` of them."""

    def sample() -> float:
        start = time.perf_counter()
        for _ in range(burst):
            work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6 / burst

    for _ in range(3):
        sample()

    samples: list[float] = []
    deadline = time.perf_counter() + SECONDS
    while time.perf_counter() < deadline:
        samples.append(sample())
    return statistics.median(samples)


def time_kernels(host: Host, rows: int) -> tuple[float, list[list[str]]]:
    """The copy bandwidth in bytes per second, read plus written, and the table."""
    ours = host.call("kernels", str(rows), str(COLUMNS))

    x, y = torch.rand(2, rows, COLUMNS, device=host.device)
    scale, bias = torch.rand(2, COLUMNS, device=host.device)
    target = torch.empty_like(x)
    copy_time = median_microseconds(lambda: target.copy_(x), KERNEL_BURST)

    # Each with the number of whole matrices that it must read or write.
    kernels: dict[str, tuple[int, Work]] = {
        "add": (3, lambda: x + y),
        "fused chain": (3, lambda: torch.tanh(x * y + x) * y),
        "row sums": (1, lambda: x.sum(1)),
        "column sums": (1, lambda: x.sum(0)),
        "softmax": (2, lambda: x.softmax(1)),
        "layer norm": (2, lambda: torch.nn.functional.layer_norm(x, (COLUMNS,), scale, bias)),
        "transpose": (2, lambda: x.t().contiguous()),
        "row sorts": (2, lambda: x.sort(stable=True)),
        "row cumsums": (2, lambda: x.cumsum(1)),
        "flat cumsum": (2, lambda: x.flatten().cumsum(0)),
    }

    def row(name: str, share: str, theirs: float) -> list[str]:
        return [name, f"{ours[name]:.1f}", share, f"{theirs:.1f}", f"{theirs / ours[name]:.2f}"]

    table = []
    for name, (matrices, work) in kernels.items():
        share = (matrices / ours[name]) / (2 / copy_time)
        table.append(row(name, f"{share:.0%}", median_microseconds(work, KERNEL_BURST)))

    left, right = torch.rand(2, device=host.device)
    table.append(row("scalar add", "", median_microseconds(lambda: left + right, SCALAR_BURST)))
    return 2 * x.nbytes / copy_time * 1e6, table


def recorded(work: Work) -> Work:
    """The replay of work that has run before, as a CUDA graph."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Work = graph.replay
    return replay


def against_pytorch(ours: float, work: Work, host: Host) -> list[str]:
    """Tenon's time, and PyTorch's with the speed-up: eagerly, and on a GPU as a graph too."""
    theirs = [median_microseconds(work, burst=1)]
    if host.device == "cuda":
        theirs.append(median_microseconds(recorded(work), burst=1))
    return [
        f"{ours:.0f}",
        *(cell for peer in theirs for cell in (f"{peer:.0f}", f"{peer / ours:.2f}")),
    ]


def time_model(case: Case, module: torch.nn.Module, batch: int, host: Host) -> list[str]:
    """PyTorch gets its best settings: channels last, tuned convolutions, and no padded text."""
    inputs = networks.make_inputs(module, batch)
    if "attention_mask" in inputs:
        inputs["attention_mask"].fill_(1)
    input_file = write_inputs(inputs, case.file(f"-batch{batch}.npz"))
    ours = host.call("time", case.file(".onnx"), input_file)["median_us"]

    torch.backends.cudnn.benchmark = True
    module.to(host.device, memory_format=torch.channels_last)
    arguments = [
        tensor.to(host.device, memory_format=torch.channels_last)
        if tensor.ndim == 4
        else tensor.to(host.device)
        for tensor in inputs.values()
    ]

    with torch.inference_mode():
        cells = against_pytorch(ours, lambda: module(*arguments), host)
    return [f"{case.network} {case.dtype}", str(batch), *cells]


def time_models(cases: list[Case], batches: list[int], host: Host) -> list[list[str]]:
    table = []
    for case in cases:
        module = case.build()
        table += [time_model(case, module, batch, host) for batch in batches]
    return table
