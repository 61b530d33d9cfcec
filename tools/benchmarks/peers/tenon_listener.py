"""Tenon's side of the rows that stream sound."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import tenon
from listener import CHECKED_CHUNKS, Listener
from memory import memory_bytes
from turns import in_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--serve", type=Path, metavar="PROBABILITIES.npy")
    task.add_argument("--memory", type=int, metavar="CALLS")
    arguments = parser.parse_args()

    tenon.configure(threads=arguments.threads)
    session = tenon.compile(arguments.model, state={"state": "stateN"}).session()
    listener = Listener(lambda inputs: session(inputs)["output"])
    probabilities = listener.probabilities(CHECKED_CHUNKS)
    contender = in_process("Tenon", listener.listen)

    if arguments.serve:
        np.save(arguments.serve, probabilities)
        for line in sys.stdin:
            print(contender.take_turn(int(line)), flush=True)
    else:
        first = memory_bytes("VmRSS")
        contender.take_turn(arguments.memory)
        print(json.dumps({"first": first, "last": memory_bytes("VmRSS")}))


if __name__ == "__main__":
    main()
