"""The rows that score one row and a thousand with the zoo's trees and linear model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from engines import Setup, onnxruntime_on, tenon_on
from shipped import work_of, zoo_model
from turns import Outcome, race

NAMES = ["forest", "logistic"]
ROW_COUNTS = {"one row": 1, "1,000 rows": 1000}


def classical_rows(name: str, setup: Setup) -> Iterator[Outcome]:
    """The scores must agree, which follow the labels among the outputs."""
    model = zoo_model(name, setup)
    ((port, table),) = np.load(model.with_suffix(".npz")).items()
    for title, count in ROW_COUNTS.items():
        stream = [{port: np.resize(table, (count, table.shape[1]))}]
        with tenon_on(setup, model, stream) as tenon:
            contenders = [tenon, onnxruntime_on(setup, model, stream)]
            scored = [replace(each, result=each.further[0]) for each in contenders]
            yield race(f"{work_of(name)}, {title}", scored)
