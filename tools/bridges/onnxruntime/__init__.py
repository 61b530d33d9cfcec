"""Tenon in ONNX Runtime, as a library of custom operators and as an execution provider."""

import os
from pathlib import Path

from tenon._installed import plugin_folders


def library_path() -> str:
    """For `register_custom_ops_library`, and for `register_execution_provider_library`.

    The library knows no Python, so the folders of plugins that pip has installed are added to
    TENON_PLUGIN_PATH.
    """
    library = Path(__file__).parents[2] / "lib" / "libtenon_onnxruntime.so"
    if not library.exists():
        raise FileNotFoundError(f"{library} is missing: it is built from ONNX Runtime's headers")

    folders = os.environ.get("TENON_PLUGIN_PATH", "").split(os.pathsep)
    if installed := [folder for folder in plugin_folders() if folder not in folders]:
        os.environ["TENON_PLUGIN_PATH"] = os.pathsep.join([*folders, *installed])
    return str(library.resolve())
