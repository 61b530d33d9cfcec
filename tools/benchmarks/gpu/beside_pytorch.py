"""Tests of the Python package on a real GPU, which try_gpu.py runs with pytest."""

import threading
from pathlib import Path

import pytest
import tenon
import torch

COUNT = 1 << 24

# Enough of the GPU's cycles for the host to get far ahead.
DELAY = 200_000_000

on_both_streams = pytest.mark.parametrize("is_default", [True, False])


def stream_of(is_default: bool) -> torch.cuda.Stream:
    return torch.cuda.default_stream() if is_default else torch.cuda.Stream()


def filled(value: float) -> tenon.Tensor:
    return tenon.full((COUNT,), value, device="cuda")


def keep_tenon_busy() -> None:
    x = filled(1.0)
    for _ in range(200):
        x = x + x


@on_both_streams
def test_a_tensor_is_read_only_after_pytorch_has_written_it(is_default: bool) -> None:
    for turn in range(3):
        with torch.cuda.stream(stream_of(is_default)):
            x = torch.zeros(COUNT, device="cuda")
            torch.cuda._sleep(DELAY)
            assert tenon.from_dlpack(x.fill_(turn + 1)).min().item() == turn + 1


@on_both_streams
def test_pytorch_reuses_its_memory_only_after_tenon_has_read_it(is_default: bool) -> None:
    for _ in range(3):
        with torch.cuda.stream(stream_of(is_default)):
            x = tenon.from_dlpack(torch.ones(COUNT, device="cuda"))
            keep_tenon_busy()
            least = x.min()
            del x
            torch.zeros(COUNT, device="cuda")
            assert least.item() == 1


@on_both_streams
def test_tenon_reuses_its_memory_only_after_pytorch_has_read_it(is_default: bool) -> None:
    for _ in range(3):
        with torch.cuda.stream(stream_of(is_default)):
            keep_tenon_busy()
            x = torch.from_dlpack(filled(1.0))
            torch.cuda._sleep(DELAY)
            least = x.min()
            del x
            assert filled(0.0).max().item() == 0
            assert least.item() == 1


def test_a_pinned_tensor_is_shared() -> None:
    assert tenon.from_dlpack(torch.arange(3).pin_memory()).tolist() == [0, 1, 2]


def test_a_bad_index_stops_the_export() -> None:
    taken = tenon.ops.take(filled(1.0), tenon.asarray([COUNT], device="cuda"))
    with pytest.raises(ValueError, match="out of range"):
        torch.from_dlpack(taken)


def test_another_thread_may_synchronize_the_device_while_graphs_are_made() -> None:
    is_done = threading.Event()
    errors = []

    def synchronize() -> None:
        try:
            while not is_done.is_set():
                torch.cuda.synchronize()
        except RuntimeError as error:
            errors.append(error)

    thread = threading.Thread(target=synchronize)
    thread.start()
    try:
        for size in range(128, 256, 16):
            cubed = tenon.compile(lambda x: (x @ x @ x).cumsum(0).cumsum(1).max(), device="cuda")
            x = tenon.full((size, size), 1 / size, device="cuda")
            assert [cubed(x).item() for _ in range(4)] == pytest.approx([size] * 4, rel=1e-4)
    finally:
        is_done.set()
        thread.join()
    assert not errors


def test_a_parameter_of_shape_1_is_saved_loaded_and_printed(tmp_path: Path) -> None:
    saved, loaded = tenon.Parameters("cuda"), tenon.Parameters("cuda")
    saved.get("bias", 1, initializer=2.5)
    saved.save(tmp_path / "model.safetensors")
    bias = loaded.get("bias", 1, initializer=0)
    loaded.load(tmp_path / "model.safetensors")

    assert bias.value.shape == (1,)
    assert bias.value.device == tenon.Device("cuda")
    assert "[2.5]" in repr(bias.value)
