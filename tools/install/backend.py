"""What pip builds the package with: scikit-build-core, run in the pinned environment.

`tools/dev` fetches that environment if it is missing, so a user needs no compiler or library.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from scikit_build_core.build import build_sdist, prepare_metadata_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]

DEV = Path(__file__).resolve().parents[1] / "dev"


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("error: Tenon needs CPython, with its GIL")
    if config_settings:
        sys.exit("error: give settings in the environment, as in SKBUILD_CMAKE_DEFINE")

    # pip's isolation would hide their own modules from conda, if that is the installer.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        command = ["bash", str(DEV), "wheel", folder, sysconfig.get_python_version()]
        if subprocess.call(command, env=environment) != 0:
            sys.exit("error: the wheel could not be built")
        (wheel,) = Path(folder).glob("*.whl")
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
