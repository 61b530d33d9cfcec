"""Writes models as people ship them: exported, quantised, optimised and classical.

Each is FOLDER/NAME.onnx, with its inputs in NAME.npz. Models that exist are kept. It needs the
packages of tools/benchmarks/peers/requirements.txt.
"""

import argparse
import logging
import warnings
from pathlib import Path

from zoo.catalog import FAMILY_OF, ensure_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="without one, the names are listed")
    parser.add_argument("--model", action="append", choices=list(FAMILY_OF), help="default: all")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in arguments.model or FAMILY_OF:
        print(ensure_model(name, arguments.folder) if arguments.folder else name, flush=True)


if __name__ == "__main__":
    main()
