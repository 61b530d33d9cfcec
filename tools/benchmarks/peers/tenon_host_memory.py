"""Reports the peak memory of a host with default options, up to its first result."""

import argparse
import json
from pathlib import Path

import tenon
from memory import memory_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()

    interpreter_bytes = memory_bytes("VmRSS")
    tenon.configure(threads=arguments.threads)
    model = tenon.compile(arguments.model)
    model(tenon.read_tensors(arguments.inputs))
    print(json.dumps({"peak_rss_bytes": memory_bytes("VmHWM") - interpreter_bytes}))


if __name__ == "__main__":
    main()
