"""Recording calls for their gradients."""

from collections.abc import Iterator
from contextlib import contextmanager

from tenon import _core


@contextmanager
def recording(enabled: bool = True) -> Iterator[None]:
    """Records this thread's calls that depend on a variable. `recording(False)` pauses that."""
    _core.begin_recording(enabled)
    try:
        yield
    finally:
        _core.end_recording()
