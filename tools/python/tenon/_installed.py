"""The plugins that other distributions have installed."""

from importlib.metadata import entry_points


def plugin_folders() -> list[str]:
    """The folders that the entry points of `tenon.plugins` name as packages. None is imported."""
    return sorted(
        {
            str(point.dist.locate_file(point.module.replace(".", "/")))
            for point in entry_points(group="tenon.plugins")
            if point.dist is not None
        }
    )
