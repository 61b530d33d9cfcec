"""The rows on a first result for each model of the zoo, with their mean and their worst."""

from collections.abc import Iterator
from dataclasses import replace

from engines import Setup
from loading import load_rows
from report import geometric_mean
from shipped import NAMES, work_of, zoo_model
from turns import Outcome


def zoo_load_rows(setup: Setup) -> Iterator[Outcome]:
    by_measure: dict[str, dict[str, Outcome]] = {"first result": {}, "peak memory": {}}
    for name in NAMES:
        model = zoo_model(name, setup)
        outcomes = load_rows(work_of(name), model, model.with_suffix(".npz"), setup)
        for by_name, outcome in zip(by_measure.values(), outcomes, strict=True):
            by_name[name] = outcome
            yield outcome

    for measure, by_name in by_measure.items():
        work = f"the zoo's {measure}"
        mean = geometric_mean(f"{work}, geometric mean of {len(by_name)}", list(by_name.values()))
        yield replace(by_name[NAMES[0]], work=mean.work, tenon=mean.tenon, peer=mean.peer)
        worst, outcome = min(by_name.items(), key=lambda entry: entry[1].ratio)
        yield replace(outcome, work=f"{work}, the worst: {worst}")
