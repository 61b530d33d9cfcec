"""NumPy writes what the plugin reads, and reads what it writes."""

import io
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

ONNX_TYPES = {"float32": "float", "float64": "double"}
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def identity(opctl, dtypes):
    """A model that returns its inputs, which may have any shape."""
    names = {name: np.dtype(dtype).name for name, dtype in dtypes.items()}
    ports = ", ".join(f"{ONNX_TYPES.get(dtype, dtype)}[] {name}" for name, dtype in names.items())
    return opctl.text_model(f"identity ({ports}) => ({ports}) {{}}")


def assert_same(actual, expected):
    native = expected.astype(expected.dtype.newbyteorder("="))
    np.testing.assert_array_equal(actual, native, strict=True)


def npy_bytes(array, version=None):
    buffer = io.BytesIO()
    npy.write_array(buffer, array, version)
    return buffer.getvalue()


def through_npy(opctl, content, dtype="f4"):
    (opctl.folder / "x.npy").write_bytes(content)
    opctl.output("run", identity(opctl, {"x": dtype}), "--input", "x=x.npy", "--output", "y.npy")
    return np.load(opctl.folder / "y.npy")


def error_for(opctl, name, content):
    (opctl.folder / name).write_bytes(content)
    return opctl.error("run", identity(opctl, {"x": "f4"}), "--input", f"x={name}")


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_archive_keeps_every_dtype(opctl, save, order, byte_order):
    numbers = np.arange(24).reshape(2, 3, 4) * 5
    arrays = {
        f"x{index}": numbers.astype(byte_order + dtype, order=order)
        for index, dtype in enumerate(DTYPES)
    }
    save(opctl.folder / "in.npz", **arrays)
    model = identity(opctl, {name: array.dtype for name, array in arrays.items()})
    opctl.output("run", model, "--input", "in.npz", "--output", "out.npz")

    with np.load(opctl.folder / "out.npz") as outputs:
        assert list(outputs) == list(arrays)
        for name, array in arrays.items():
            assert_same(outputs[name], array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f8"])
def test_every_header_version_is_read(opctl, version, dtype):
    array = np.arange(6, dtype=dtype).reshape(2, 3).T
    assert_same(through_npy(opctl, npy_bytes(array, version), dtype), array)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0), (0, 2**33)])
def test_scalars_and_empties_keep_their_shape(opctl, shape):
    array = np.full(shape, 2.5, "f4")
    assert_same(through_npy(opctl, npy_bytes(array)), array)
    assert_same(opctl.run(identity(opctl, {"x": "f4"}), {"x": array})[0], array)


def test_header_of_python_2_is_read(opctl):
    header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1L, 2L), }\n"
    array = np.array([[1, 2]], "f4")
    assert_same(through_npy(opctl, with_header(header, array.tobytes())), array)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array(["a"]), "strings"),
        (np.array([1j]), "complex numbers"),
        (np.array([{}]), "Python objects"),
        (np.zeros(2, [("a", "f4")]), "structured array"),
    ],
)
def test_elements_that_no_tensor_holds_are_named(opctl, array, cause):
    assert cause in error_for(opctl, "x.npy", npy_bytes(array))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("(1000000000000,)", "cut short"),
        ("(4611686018427387904, 4)", "64 bits"),
        ("(-1,)", "a size was expected"),
        ("(" + "1," * 33 + ")", "limit of 32"),
    ],
)
def test_impossible_shapes_are_rejected(opctl, shape, cause):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"
    assert cause in error_for(opctl, "x.npy", with_header(header, bytes(4)))


@pytest.mark.parametrize("length", [7, 9, 60, 130])
def test_cut_array_is_rejected(opctl, length):
    assert "cut short" in error_for(opctl, "x.npy", npy_bytes(np.ones(4, "f4"))[:length])


def test_cut_or_altered_archive_is_rejected(opctl):
    buffer = io.BytesIO()
    np.savez(buffer, x=np.full(100, 1.5, "f4"))
    whole = buffer.getvalue()
    altered = whole.replace(np.float32(1.5).tobytes(), bytes(4), 1)

    assert "cut short or damaged" in error_for(opctl, "x.npz", whole[:-30])
    assert "CRC" in error_for(opctl, "x.npz", altered)


def test_member_that_is_no_array_is_named(opctl):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("notes.txt", "some words")
    assert "'notes.txt': not a NumPy array" in error_for(opctl, "x.npz", buffer.getvalue())


def save_with_other_members(path, **arrays):
    others = {"names": ["cat"], "notes": np.array([{}]), "waves": [1j]}
    np.savez(path, table=np.zeros(2, [("a", "f4")]), **others, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README", "some words")
        archive.writestr("packed.npy", npy_bytes(np.ones(2)), zipfile.ZIP_BZIP2)


@pytest.mark.parametrize("given", ["x=in.npz", "in.npz"])
@pytest.mark.parametrize("member", ["x", "arr_0"])
def test_members_that_are_no_tensors_block_no_other(opctl, given, member):
    array = np.array([1, 2], "f4")
    save_with_other_members(opctl.folder / "in.npz", **{member: array})
    result = opctl.call("run", identity(opctl, {"x": "f4"}), "--input", given, "--output", "y.npy")

    assert_same(np.load(opctl.folder / "y.npy"), array)
    is_guess = member != "x"
    assert ("'waves'" in result.stderr) == is_guess


@pytest.mark.parametrize("given", ["waves=in.npz", "in.npz"])
def test_no_other_member_stands_in_for_one_that_is_no_tensor(opctl, given):
    save_with_other_members(opctl.folder / "in.npz", x=np.ones(2, "f4"))
    error = opctl.error("run", identity(opctl, {"waves": "f4"}), "--input", given)
    assert "in.npz: 'waves': a tensor cannot hold complex numbers" in error


@pytest.mark.parametrize("suffix", ["npy", "npz"])
def test_any_byte_but_zero_is_true(opctl, suffix):
    flags = np.array([0, 1, 2, 255], "u1").view("?")
    np.save(opctl.folder / "x.npy", flags)
    np.savez(opctl.folder / "x.npz", x=flags)
    model = opctl.text_model("g (bool[] x) => (int32[] y) { y = Cast<to = 6>(x) }")
    opctl.output("run", model, "--input", f"x.{suffix}", "--output", "y.npy")
    assert np.load(opctl.folder / "y.npy").tolist() == [0, 1, 1, 1]


def test_two_outputs_leave_an_existing_npy_file_whole(opctl):
    np.savez(opctl.folder / "in.npz", a=np.float32(1), b=np.float32(2))
    (opctl.folder / "out.npy").write_text("old")
    model = identity(opctl, {"a": "f4", "b": "f4"})

    assert ".npz" in opctl.error("run", model, "--input", "in.npz", "--output", "out.npy")
    assert (opctl.folder / "out.npy").read_text() == "old"
