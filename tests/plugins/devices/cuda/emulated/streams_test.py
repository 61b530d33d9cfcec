"""DLPack's Python protocol, beside a library whose work waits until something asks for it."""

import ctypes as c

import numpy as np
import pytest
import tenon

CUDA = c.CDLL(None)
NON_BLOCKING = 1
PINNED = 3


def new_stream():
    stream = c.c_void_p()
    CUDA.cudaStreamCreateWithFlags(c.byref(stream), NON_BLOCKING)
    return stream


def address_in(capsule):
    """An unversioned tensor starts with its data."""
    pointer_of = c.pythonapi.PyCapsule_GetPointer
    pointer_of.restype, pointer_of.argtypes = c.POINTER(c.c_void_p), [c.py_object, c.c_char_p]
    return c.c_void_p(pointer_of(capsule, b"dltensor")[0])


def on_gpu(*numbers):
    return tenon.asarray(np.array(numbers, np.int8), device="cuda")


class Producer:
    """Has yet to write its fives, and orders that before the stream that it is told of."""

    def __init__(self):
        self.inner, self.stream = on_gpu(0, 0), new_stream()
        self.capsule = self.inner.__dlpack__()
        self.__dlpack_device__ = self.inner.__dlpack_device__
        CUDA.cudaMemsetAsync(address_in(self.capsule), 5, c.c_size_t(2), self.stream)

    def __dlpack__(self, *, stream=None, max_version=None):
        self.told, event = stream, c.c_void_p()
        CUDA.cudaEventCreateWithFlags(c.byref(event), 0)
        CUDA.cudaEventRecord(event, self.stream)
        CUDA.cudaStreamWaitEvent(c.c_void_p(stream), event, 0)
        return self.capsule


def test_a_producer_is_told_the_stream_that_tenon_works_on():
    producer = Producer()
    assert (-tenon.from_dlpack(producer)).tolist() == [-5, -5]
    assert producer.told > 2


def test_a_pinned_tensor_is_told_no_stream():
    class Pinned:
        def __dlpack_device__(self):
            return PINNED, 0

        def __dlpack__(self, *, max_version=None):
            return np.arange(2).__dlpack__(max_version=max_version)

    assert tenon.from_dlpack(Pinned()).tolist() == [0, 1]


@pytest.mark.parametrize("is_default", [True, False])
def test_a_consumer_may_read_on_its_stream_after_it_has_let_go(is_default):
    stream = c.c_void_p(1) if is_default else new_stream()
    landing = c.c_void_p()
    CUDA.cudaHostAlloc(c.byref(landing), c.c_size_t(2), 0)

    capsule = (-on_gpu(-1, -2)).__dlpack__(stream=stream.value)
    CUDA.cudaMemcpyAsync(landing, address_in(capsule), c.c_size_t(2), 4, stream)
    del capsule
    assert [x.tolist() for x in [on_gpu(9, 9) for _ in range(4)]] == [[9, 9]] * 4

    CUDA.cudaStreamSynchronize(stream)
    assert c.string_at(landing, 2) == b"\1\2"


def test_an_error_stops_the_export_unless_no_wait_is_allowed():
    taken = tenon.take(on_gpu(1, 2), tenon.asarray([7], device="cuda"))
    taken.__dlpack__(stream=-1)
    with pytest.raises(ValueError, match="index 7 is out of range"):
        taken.__dlpack__()


def test_a_stream_must_be_a_number():
    with pytest.raises(ValueError, match="number of a stream"):
        on_gpu(1).__dlpack__(stream="default")
