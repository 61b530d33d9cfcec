"""The `opctl` command of a wheel, which lies inside the package with its libraries."""

import os
import signal
import sys
from pathlib import Path

from tenon._installed import plugin_folders


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)

    program = str(Path(__file__).parent / "bin" / "opctl")
    folders = os.pathsep.join([os.environ.get("TENON_PLUGIN_PATH", ""), *plugin_folders()])
    os.execve(program, [program, *sys.argv[1:]], os.environ | {"TENON_PLUGIN_PATH": folders})
