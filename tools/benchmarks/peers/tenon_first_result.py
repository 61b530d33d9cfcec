"""Reports what a host with default options needs to reach a first result."""

from pathlib import Path

import tenon
from first_result import report_first_result
from turns import Array


def reach(model: Path, feeds: dict[str, Array], threads: int) -> object:
    tenon.configure(threads=threads)
    function = tenon.compile(model)
    return function, function(feeds)


if __name__ == "__main__":
    report_first_result(reach)
