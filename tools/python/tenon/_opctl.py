"""The `opctl` command of a wheel, which lies inside the package with its libraries."""

import os
import sys
from pathlib import Path


def main() -> None:
    program = str(Path(__file__).parent / "bin" / "opctl")
    os.execv(program, [program, *sys.argv[1:]])
