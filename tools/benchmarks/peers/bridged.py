"""The rows that time what the bridges add: Tenon within PyTorch and within ONNX Runtime."""

import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from engines import Feeds, Setup
from kernels import random_feeds, write_model
from shipped import check_outputs, check_supported, comparable_form, own_changes, zoo_model
from turns import Contender, Outcome, in_process, race, timed_race

LARGE: dict[str, tuple[int, ...]] = {"x": (2**22,)}
PROVIDER = "TenonExecutionProvider"


@cache
def bridged_tenon(setup: Setup) -> Any:
    """The build's Python package, once it has been registered with both hosts."""
    sys.path.append(str(setup.build / "python"))
    tenon = import_module("tenon")
    tenon.configure(threads=setup.threads)
    tenon.bridges.torch.load_plugin(setup.programs / "libacme_cube.so")
    onnxruntime.register_execution_provider_library(
        PROVIDER, tenon.bridges.onnxruntime.library_path()
    )
    return tenon


def both_ways(setup: Setup, model: Path, feeds: Feeds, as_provider: bool) -> list[Contender]:
    """A model in ONNX Runtime and in Tenon alone, each called from Python on the same memory."""
    tenon = bridged_tenon(setup)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setup.threads
    options.register_custom_ops_library(tenon.bridges.onnxruntime.library_path())
    providers = [PROVIDER] if as_provider else None
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=0)
    function = tenon.compile(model)
    return [
        in_process("the bridge", lambda: session.run(None, feeds), *session.run(None, feeds)),
        in_process(
            "Tenon alone", lambda: function(feeds), *map(np.asarray, function(feeds).values())
        ),
    ]


def large_call_rows(setup: Setup) -> Iterator[Outcome]:
    tenon = bridged_tenon(setup)
    feeds = random_feeds(LARGE)
    ours, theirs = tenon.from_dlpack(feeds["x"]), torch.from_numpy(feeds["x"])
    cube, bridged_cube = tenon.acme.cube, torch.ops.acme.cube
    contenders = [
        in_process("the bridge", lambda: bridged_cube(theirs), bridged_cube(theirs).numpy().copy()),
        in_process("Tenon alone", lambda: cube(ours), cube(ours).numpy().copy()),
    ]
    yield race("a bridged operator in PyTorch, 4M", contenders)

    model = write_model(setup.scratch / "cube.onnx", LARGE, "y = acme.cube(x)")
    yield race(
        "a bridged operator in ONNX Runtime, 4M", both_ways(setup, model, feeds, as_provider=False)
    )


def scalar_row(setup: Setup) -> Iterator[Outcome]:
    """The cube of 1 is the negative of -1."""
    bridged_tenon(setup)
    cube = torch.ops.acme.cube
    negate = torch.library.custom_op(
        "peer::negate", torch.neg, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    one, minus_one = torch.tensor(1.0), torch.tensor(-1.0)
    contenders = [
        in_process("the bridge", lambda: cube(one), np.asarray(cube(one))),
        in_process("custom_op", lambda: negate(minus_one), np.asarray(negate(minus_one))),
    ]
    yield race("a bridged call on a scalar in PyTorch", contenders)


def provider_row(name: str, setup: Setup) -> Iterator[Outcome]:
    shipped = zoo_model(name, setup)
    check_supported(name, shipped, setup)
    model, feeds = comparable_form(name, shipped, setup)
    provider, alone = both_ways(setup, model, feeds, as_provider=True)
    check_outputs(name, provider, alone, lambda: own_changes(name, model, feeds, alone, setup))
    yield timed_race(f"{name} through the provider", [provider, alone])
