"""The rows in which several callers share one function, each on a thread of its own."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from engines import Setup, open_session
from models import Workload, stream_for
from turns import Contender, Outcome, in_program, race

WORKLOADS = ["resnet18", "minilm128"]


def callers_row(workload: Workload, setup: Setup) -> Iterator[Outcome]:
    """There are as many callers as other rows have threads. Each makes all of a turn's calls."""
    model = workload.file(setup)
    (feeds,) = stream_for(model, 1, [workload.tokens])
    session = open_session(model, threads=1)

    def call(times: int) -> None:
        for _ in range(times):
            session.run(None, feeds)

    result = setup.scratch / "result.npz"
    command = [setup.programs / "tenon_contender", setup.threads, "callers", model, result]
    with (
        ThreadPoolExecutor(setup.threads) as pool,
        in_program([*command, setup.save(feeds)]) as our_turn,
        np.load(result) as outputs,
    ):

        def their_turn(calls: int) -> float:
            start = time.perf_counter()
            list(pool.map(call, [calls] * setup.threads))
            return time.perf_counter() - start

        contenders = [
            Contender("Tenon", our_turn, outputs[outputs.files[0]]),
            Contender("ONNX Runtime", their_turn, session.run(None, feeds)[0]),
        ]
        yield race(f"{workload.work}, {setup.threads} callers at once", contenders)
