"""Checks and times Tenon on a GPU beside PyTorch, and prints the tables as Markdown.

It needs no network, but torch, torchvision, transformers, onnxscript and onnxruntime.
"""

import argparse
import sys
from pathlib import Path

import agreement
import networks
import speed
import tokens
import torch
from agreement import Case
from host import Host

PARTS = ["agreement", "export", "kernels", "models", "tokens"]
TIMED_NETWORKS = ["resnet50", "minilm"]


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the path of gpu_bench")
    parser.add_argument("folder", type=Path, help="for the exported models and the log")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", nargs="+", choices=list(networks.NETWORKS))
    parser.add_argument("--dtypes", nargs="+", choices=list(agreement.TOLERANCES))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 64])
    parser.add_argument("--rows", type=int, default=16384, help="of the kernels' matrices")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--capture", action="store_true", help="set the option cuda.capture")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    host = Host(
        arguments.program, arguments.device, arguments.folder / "tenon.log", arguments.capture
    )

    def cases(models: list[str], dtypes: list[str]) -> list[Case]:
        return [
            Case(model, dtype, arguments.folder)
            for model in arguments.models or models
            for dtype in arguments.dtypes or dtypes
        ]

    agrees = True
    if "agreement" in arguments.parts:
        rows = agreement.check_all(cases(list(networks.NETWORKS), list(agreement.TOLERANCES)), host)
        print_table(agreement.HEADINGS, rows)
        agrees = all(row[-1] == "ok" for row in rows)

    if "export" in arguments.parts:
        tokens.build(arguments.folder)

    if "kernels" in arguments.parts:
        bandwidth, rows = speed.time_kernels(host, arguments.rows)
        card = torch.cuda.get_device_name() if host.device == "cuda" else "CPU"
        print(f"{card}, PyTorch {torch.__version__}: copies at {bandwidth / 1e9:.0f} GB/s\n")
        print_table(speed.KERNEL_HEADINGS, rows)

    if "models" in arguments.parts:
        rows = speed.time_models(cases(TIMED_NETWORKS, ["float16"]), arguments.batches, host)
        print_table(speed.MODEL_HEADINGS, rows)

    if "tokens" in arguments.parts:
        print_table(speed.MODEL_HEADINGS, [tokens.time_token(arguments.folder, host)])

    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
