"""Reports, as `opctl bench --json` does, what ONNX Runtime needs to reach a first result."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from engines import open_session
from memory import memory_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()

    interpreter_bytes = memory_bytes("VmRSS")
    start = time.perf_counter()
    session = open_session(arguments.model, arguments.threads)
    session.run(None, dict(np.load(arguments.inputs)))
    milliseconds = (time.perf_counter() - start) * 1e3

    peak_bytes = memory_bytes("VmHWM") - interpreter_bytes
    print(json.dumps({"first_result_ms": milliseconds, "peak_rss_bytes": peak_bytes}))


if __name__ == "__main__":
    main()
