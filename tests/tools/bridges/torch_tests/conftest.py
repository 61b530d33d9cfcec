import os
from pathlib import Path

import pytest
import tenon
import torch

BUILD = Path(os.environ["TENON_BUILD_FOLDER"])


@pytest.fixture(scope="session")
def plugin_folder():
    return BUILD / "tests" / "lib"


@pytest.fixture(scope="session", autouse=True)
def refusals(plugin_folder):
    """Loads the plugins, and gives the warnings that came of it."""
    libraries = [
        plugin_folder / f"lib{name}.so" for name in ("acme", "gates", "gauge", "sdk_frozen")
    ]
    libraries += [BUILD / f"lib/tenon/plugins/libtenon_{name}.so" for name in ("layout", "index")]
    with pytest.warns(RuntimeWarning) as caught:
        for library in libraries:
            tenon.bridges.torch.load_plugin(library)
    return [str(warning.message) for warning in caught]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()
