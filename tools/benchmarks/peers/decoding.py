"""The rows on SmolLM2, to which every token brings a new shape."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from decoder import Decoder
from engines import Setup, open_session
from shipped import zoo_model
from turns import (
    Contender,
    Outcome,
    check_agreement,
    in_process,
    in_program,
    mean_seconds,
    report_of,
)

TIMED_LENGTHS = 32
DECODED_TOKENS = 64
TOKENS_PER_TURN = 8
LONGEST = 2000


def tenon_command(setup: Setup, *task: object) -> list[object]:
    return setup.python_host("tenon_decoder.py", zoo_model("smollm", setup), *task)


def new_length_row(setup: Setup) -> Iterator[Outcome]:
    seconds = report_of(tenon_command(setup, "--time", TIMED_LENGTHS))
    yield Outcome("smollm, a call at a new length", seconds["new"], seconds["known"], "a known one")


def decoding_row(setup: Setup) -> Iterator[Outcome]:
    """The scores of the last token must agree, which they do only after the same tokens."""
    session = open_session(zoo_model("smollm", setup), setup.threads)
    names = [output.name for output in session.get_outputs()]
    decoder = Decoder(lambda inputs: dict(zip(names, session.run(None, inputs), strict=True)))
    peer = in_process("ONNX Runtime", decoder.advance)

    scores = setup.scratch / "scores.npy"
    with in_program(tenon_command(setup, "--serve", scores)) as take_turn:
        tenon = Contender("Tenon", take_turn)
        ours, theirs = mean_seconds([tenon, peer], DECODED_TOKENS, TOKENS_PER_TURN)

    check_agreement([replace(tenon, result=np.load(scores)), replace(peer, result=decoder.scores)])
    yield Outcome("smollm, a token with the cache fed back", ours, theirs, peer.name)


def many_lengths_row(setup: Setup) -> Iterator[Outcome]:
    after_all, after_one = (
        report_of(tenon_command(setup, "--memory", shortest, LONGEST))["bytes"]
        for shortest in (1, LONGEST)
    )
    work = f"smollm, memory after {LONGEST:,} lengths"
    yield Outcome(work, after_all, after_one, "the longest alone", unit="B")
