"""Reports what ONNX Runtime needs to reach a first result."""

from pathlib import Path

from engines import Feeds, open_session
from first_result import report_first_result


def reach(model: Path, feeds: Feeds, threads: int) -> object:
    session = open_session(model, threads)
    return session, session.run(None, feeds)


if __name__ == "__main__":
    report_first_result(reach)
