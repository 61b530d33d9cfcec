import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parents[3]

# The same cases in every run. For fresh ones: pytest --hypothesis-profile=thorough
settings.register_profile(
    "repeatable",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("repeatable"), max_examples=2000, derandomize=False
)
settings.load_profile("repeatable")


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def plugin_file():
    """The library that tenon_add_plugin(target) built under tests/."""
    build = Path(os.environ.get("TENON_BUILD_FOLDER", ROOT / "build/release"))
    return lambda target: build / "tests/lib" / f"lib{target}.so"
