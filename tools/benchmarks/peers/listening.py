"""The rows that stream sound through Silero, a chunk at a time, from Python."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from engines import Feeds, Setup, open_session
from listener import CHECKED_CHUNKS, Listener, by_hand
from openvino_contender import openvino_request
from shipped import zoo_model
from turns import Contender, Outcome, in_process, in_program, race, report_of

ENDURING_CALLS = 100_000


def tenon_command(setup: Setup, *task: object) -> list[object]:
    return setup.python_host("tenon_listener.py", zoo_model("silero", setup), *task)


def peers_on(model: Path, feeds: Feeds, setup: Setup) -> Iterator[Contender]:
    session, request = open_session(model, setup.threads), openvino_request(setup, model, feeds)
    for name, listener in {
        "ONNX Runtime": Listener(by_hand(lambda inputs: session.run(None, inputs))),
        "OpenVINO": Listener(by_hand(lambda inputs: request.infer(inputs).to_tuple())),
    }.items():
        yield in_process(name, listener.listen, listener.probabilities(CHECKED_CHUNKS))


def chunk_row(setup: Setup) -> Iterator[Outcome]:
    model, result = zoo_model("silero", setup), setup.scratch / "probabilities.npy"
    peers = list(peers_on(model, dict(np.load(model.with_suffix(".npz"))), setup))
    with in_program(tenon_command(setup, "--serve", result)) as take_turn:
        tenon = Contender("Tenon", take_turn, np.load(result))
        yield race("silero, a chunk of a stream", [tenon, *peers])


def endurance_row(setup: Setup) -> Iterator[Outcome]:
    resident = report_of(tenon_command(setup, "--memory", ENDURING_CALLS))
    work = f"silero, memory after {ENDURING_CALLS:,} chunks"
    yield Outcome(work, resident["last"], resident["first"], "after the first few", unit="B")
