"""The rows on SmolLM2, to which every token brings a new shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from decoder import Decoder, by_hand
from engines import Setup, open_session
from shipped import QUANTISED, QUANTISED_TOLERANCE, zoo_model
from turns import (
    TOLERANCE,
    Contender,
    Outcome,
    check_agreement,
    in_process,
    in_program,
    mean_seconds,
    report_of,
    timed_race,
)

MODELS = ["smollm", "smollm_int4"]
PROMPTS = [128, 1024]
PASTS = [128, 2000]

TIMED_LENGTHS = 32
DECODED_TOKENS = 64
TOKENS_PER_TURN = 8
LONGEST = 2000


def tenon_command(setup: Setup, *task: object, name: str = "smollm") -> list[object]:
    return setup.python_host("tenon_decoder.py", zoo_model(name, setup), *task)


def new_length_row(setup: Setup) -> Iterator[Outcome]:
    seconds = report_of(tenon_command(setup, "--time", TIMED_LENGTHS))
    yield Outcome("smollm, a call at a new length", seconds["new"], seconds["known"], "a known one")


@contextmanager
def decoders(name: str, work: str, prompt: int, setup: Setup) -> Iterator[list[Contender]]:
    """Tenon and its peer, whose calls are the method `work` of a Decoder. Their last scores must
    agree."""
    session = open_session(zoo_model(name, setup), setup.threads)
    outputs = [output.name for output in session.get_outputs()]
    decoder = Decoder(
        lambda: by_hand(lambda inputs: dict(zip(outputs, session.run(None, inputs), strict=True))),
        [port.name for port in session.get_inputs()],
        prompt,
    )
    peer = in_process("ONNX Runtime", getattr(decoder, work))

    scores = setup.scratch / "scores.npy"
    with in_program(tenon_command(setup, "--serve", work, prompt, scores, name=name)) as take_turn:
        tenon = Contender("Tenon", take_turn)
        yield [tenon, peer]

    results = [replace(tenon, result=np.load(scores)), replace(peer, result=decoder.scores())]
    check_agreement(results, QUANTISED_TOLERANCE if name in QUANTISED else TOLERANCE)


def token_row(name: str, past: int, setup: Setup) -> Iterator[Outcome]:
    with decoders(name, "advance", past, setup) as contenders:
        ours, theirs = mean_seconds(contenders, DECODED_TOKENS, TOKENS_PER_TURN)
    yield Outcome(f"{name}, a token after {past:,}", ours, theirs, contenders[1].name)


def prompt_row(name: str, prompt: int, setup: Setup) -> Iterator[Outcome]:
    with decoders(name, "read_prompt", prompt, setup) as contenders:
        outcome = timed_race(f"{name}, a prompt of {prompt:,} tokens", contenders)
    yield outcome


def many_lengths_row(setup: Setup) -> Iterator[Outcome]:
    after_all, after_one = (
        report_of(tenon_command(setup, "--memory", shortest, LONGEST))["bytes"]
        for shortest in (1, LONGEST)
    )
    work = f"smollm, memory after {LONGEST:,} lengths"
    yield Outcome(work, after_all, after_one, "the longest alone", unit="B")
