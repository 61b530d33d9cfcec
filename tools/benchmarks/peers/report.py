"""Presents outcomes as a table and a chart."""

import os
import re
import shutil
import statistics
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from turns import Outcome, Refusal

HEADER = "| Work | Tenon | Best peer | | Ratio |\n| --- | ---: | --- | ---: | ---: |"
# What lies between these lines of the manual's page is replaced by a run that is published.
RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
CHART_NAME = "performance.svg"
SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "B": [(2**20, "MiB")],
}


def amount(value: float, unit: str) -> str:
    scale, name = next((pair for pair in SCALES[unit] if value >= pair[0]), SCALES[unit][-1])
    return f"{value / scale:.{3 if value < 999 * scale else 4}g} {name}"


def table_row(outcome: Outcome | Refusal) -> str:
    if isinstance(outcome, Refusal):
        return f"| {outcome.work} | refused | | | |"

    cells = [
        outcome.work,
        amount(outcome.tenon, outcome.unit),
        outcome.peer_name,
        amount(outcome.peer, outcome.unit),
        f"{outcome.ratio:.2f}",
    ]
    return f"| {' | '.join(cells)} |"


def geometric_mean(work: str, outcomes: Sequence[Outcome]) -> Outcome:
    ours = statistics.geometric_mean(outcome.tenon for outcome in outcomes)
    theirs = statistics.geometric_mean(outcome.peer for outcome in outcomes)
    peers = {outcome.peer_name for outcome in outcomes}
    return Outcome(work, ours, theirs, peers.pop() if len(peers) == 1 else "the best of each")


def conditions(threads: int) -> str:
    processor = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", processor, re.MULTILINE))
    vectors = "AVX-512" if "avx512f" in facts["flags"] else "no AVX-512"
    return (
        f"Measured with {threads} threads on {os.cpu_count()} logical processors of an "
        f"{facts['model name']} (family {facts['cpu family']}, {vectors}),\nagainst ONNX Runtime "
        f"{version('onnxruntime')}, OpenVINO {version('openvino')}, "
        f"PyTorch {version('torch')} and NumPy {version('numpy')}."
    )


def draw_chart(outcomes: Sequence[Outcome], path: Path) -> None:
    figure = Figure(figsize=(8, 1 + 0.22 * len(outcomes)), layout="constrained")
    axes = figure.subplots()
    works = [outcome.work for outcome in outcomes]
    colours = ["tab:blue" if row.ratio >= 1 else "tab:orange" for row in outcomes]
    axes.barh(works, [outcome.ratio - 1 for outcome in outcomes], left=1, color=colours)
    axes.axvline(1, color="grey", linewidth=0.8)

    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("the peer's cost divided by Tenon's")
    axes.set_ylim(len(outcomes), -1)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def write_report(outcomes: Sequence[Outcome | Refusal], threads: int, folder: Path) -> Path:
    draw_chart([row for row in outcomes if isinstance(row, Outcome)], folder / CHART_NAME)
    table = "\n".join([HEADER, *map(table_row, outcomes)])
    path = folder / "results.md"
    path.write_text(f"{conditions(threads)}\n\n{table}\n\n![The ratios]({CHART_NAME})\n")
    return path


def publish(report: Path, page: Path) -> None:
    page.write_text(RESULTS.sub(lambda _: report.read_text(), page.read_text()))
    shutil.copyfile(report.with_name(CHART_NAME), page.with_name(CHART_NAME))
