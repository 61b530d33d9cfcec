"""The plugins that other distributions have installed."""

import sys
from pathlib import Path

_GROUP = "tenon.plugins"


def _mentions_group(listing: Path) -> bool:
    try:
        return _GROUP.encode() in listing.read_bytes()
    except OSError:
        return False


def plugin_folders() -> list[str]:
    """The folders that the entry points of `tenon.plugins` name as packages. None is imported."""
    # Importing importlib.metadata takes longer than loading a small model, so it waits for a need.
    records = (record for folder in sys.path for record in Path(folder).glob("*-info"))
    if not any(_mentions_group(record / "entry_points.txt") for record in records):
        return []

    from importlib.metadata import entry_points

    return sorted(
        {
            str(point.dist.locate_file(point.module.replace(".", "/")))
            for point in entry_points(group=_GROUP)
            if point.dist is not None
        }
    )
