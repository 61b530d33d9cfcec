"""Making, exchanging and printing tensors, and Python's protocols on them."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import tenon


def test_python_numbers_have_default_dtypes_and_do_not_widen_a_tensor():
    names = [tenon.asarray(value).dtype.name for value in (True, 1, 1.5, [1, 2.5], np.float64(1))]
    assert names == ["bool", "int64", "float32", "float32", "float64"]

    assert tenon.asarray([np.array([1e300]), [1.0]]).tolist() == [[1e300], [1.0]]
    assert tenon.arange(0, 0.3, 0.1).shape == (3,)

    small = tenon.asarray([1, 2], tenon.int8)
    assert (small + 1).dtype == tenon.subtract(3, small).dtype == tenon.int8
    assert (small * 0.5).dtype == tenon.float32
    assert (tenon.asarray(0, tenon.float64) + 0.1).item() == 0.1
    assert tenon.where(small > 1, tenon.ones(2, dtype="float16"), 0).dtype == tenon.float16
    with pytest.raises(ValueError, match="300 does not fit in int8"):
        small + 300


def test_a_shape_is_an_integer_or_a_sequence():
    for shape in (3, (3,), [3], np.int64(3), np.array([3])):
        assert tenon.zeros(shape).shape == (3,)
    assert tenon.zeros(()).shape == ()
    assert tenon.full((3, 0), 7, dtype=np.int8).shape == (3, 0)
    assert tenon.arange(3).tolist() == [0, 1, 2]


def test_operators_work_from_either_side():
    x = tenon.asarray([2.0, 4.0])
    assert (1 - x).tolist() == [-1, -3]
    assert (8 / x).tolist() == [4, 2]
    assert (2**x).tolist() == [4, 16]
    assert (-x % 3).tolist() == [1, 2]
    assert ((x > 3) | (x < 0)).tolist() == (~(x == 2)).tolist() == [False, True]
    assert isinstance(np.ones(2, np.float32) + x, tenon.Tensor)
    assert (x == "two") is False
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "two"


def test_memory_is_shared_with_numpy_both_ways():
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensor = tenon.from_dlpack(array.T)
    array[0, 1] = 9
    assert tensor[1, 0].item() == 9
    assert np.shares_memory(np.from_dlpack(tensor), array)
    assert np.shares_memory(np.asarray(tensor[::-1]), array)
    assert not np.shares_memory(np.asarray(tenon.asarray(array, copy=True)), array)


def test_shared_memory_lives_as_long_as_its_last_user():
    array = np.ones(1000)
    watch = weakref.ref(array)
    view = np.from_dlpack(tenon.asarray(array)[1:])
    tenon.asarray(array).__dlpack__()
    del array
    gc.collect()
    assert watch() is not None
    del view
    assert watch() is None


def test_a_peer_from_before_dlpack_1_works():
    class OldPeer:
        def __init__(self, inner):
            self.inner = inner
            self.__dlpack_device__ = inner.__dlpack_device__

        def __dlpack__(self, stream=None):
            return self.inner.__dlpack__()

    assert np.from_dlpack(OldPeer(tenon.from_dlpack(OldPeer(np.arange(2))))).tolist() == [0, 1]


def test_read_only_memory_stays_so():
    tensor = tenon.asarray(np.frombuffer(b"\1\2", np.uint8))
    assert not np.asarray(tensor).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        tensor[0] = 5


def test_arrays_that_cannot_be_shared_are_copied():
    records = np.array([(1, 2.5), (3, 4.5)], dtype=[("a", "i1"), ("b", "f4")])
    assert tenon.asarray(records["b"]).tolist() == [2.5, 4.5]
    assert tenon.asarray(np.array([1, 2], ">i4")).tolist() == [1, 2]
    with pytest.raises(ValueError, match="copy=False"):
        tenon.asarray([1], copy=False)
    with pytest.raises(TypeError, match="complex128"):
        tenon.asarray(np.array([1j]))


def test_printing():
    x = tenon.asarray([[1.5, 2], [3, 4]])
    assert str(x) == str(np.asarray(x))
    assert repr(x) == "Tensor([[1.5, 2. ],\n        [3. , 4. ]], dtype=float32)"
    assert repr(tenon.asarray(7)) == "Tensor(7, dtype=int64)"
    assert repr(tenon.zeros((3, 0))) == "Tensor([], shape=(3, 0), dtype=float32)"


def test_conversions_iteration_and_pickling():
    x = tenon.asarray([1, 2], tenon.bfloat16)
    assert [float(item) for item in x] == [1.0, 2.0]
    assert f"{x[1]:.2f} of {x}" == "2.00 of [1. 2.]"
    assert (2 in x[None], 3 in x[None]) == (True, False)
    assert "abc"[tenon.asarray(1)] == "b"
    assert repr(pickle.loads(pickle.dumps(x))) == repr(x)
    with pytest.raises(ValueError, match="not one number"):
        bool(x)
    with pytest.raises(TypeError, match="rank 0"):
        iter(x[0])


@pytest.mark.parametrize(
    "index", [2, -3, (0, 0, 0), [0, 5], 0.5, [True], (..., ...), ([0, 1], [0, 1, 0])]
)
def test_a_bad_index_is_an_index_error(index):
    with pytest.raises(IndexError):
        tenon.zeros((2, 2))[index]
    with pytest.raises(IndexError):
        tenon.zeros((2, 2))[index] = 1


def test_assignment_reads_its_source_first():
    x = tenon.arange(4)
    x[::-1] = x
    assert x.tolist() == [3, 2, 1, 0]


def test_assignment_through_a_mask_reaches_shared_memory():
    array = np.arange(4)
    x = tenon.asarray(array)[1:]
    x[x > 1] *= 10
    x[[0, 0]] = [[7, 8]]
    assert array.tolist() == [0, 8, 20, 30]


def test_a_failed_assignment_changes_nothing():
    x = tenon.arange(3)
    with pytest.raises(IndexError, match="out of range"):
        x[[0, 3]] = 9
    with pytest.raises(ValueError, match="broadcast"):
        x[[0, 1]] = [7, 8, 9]
    assert x.tolist() == [0, 1, 2]
