"""Files of tensors, as NumPy writes and reads them."""

import zipfile

import numpy as np
import pytest
import tenon


def test_a_member_that_is_no_tensor_is_left_out_with_a_warning(tmp_path):
    np.savez(tmp_path / "data.npz", x=[1, 2], names=["cat"])
    with pytest.warns(RuntimeWarning, match="'names': a tensor cannot hold strings"):
        tensors = tenon.read_tensors(tmp_path / "data.npz")
    assert np.asarray(tensors["x"]).tolist() == [1, 2]


@pytest.mark.parametrize(
    "name", ["/layer.0/Conv_output_0", "a..b", "a/", "a\\b", "arg:w", "größe\n", "x.npy", " ", "."]
)
def test_a_name_is_the_same_for_numpy_and_for_tenon(tmp_path, name):
    tenon.write_tensors(tmp_path / "out.npz", {name: 1.0})
    assert list(tenon.read_tensors(tmp_path / "out.npz")) == [name]
    with np.load(tmp_path / "out.npz") as archive:
        assert list(archive) == [name]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../x", "leads out"),
        ("a/../../x", "leads out"),
        ("..\\x", "leads out"),
        ("a\0b", "NUL"),
        ("", "needs a name"),
        ("a\1", "control characters"),
        pytest.param("x" * 70000, "limit of 65535", id="long"),
    ],
)
def test_a_name_that_an_archive_cannot_keep_is_refused(tmp_path, name, cause):
    with pytest.raises(tenon.Error, match=cause):
        tenon.write_tensors(tmp_path / "out.npz", {name: 1.0})
    assert not list(tmp_path.iterdir())


def test_an_archive_with_such_names_is_still_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "old.npz", "w") as archive:
        for name in ("../x", "/y"):
            with archive.open(name + ".npy", "w") as member:
                np.save(member, np.float32(1))
    assert list(tenon.read_tensors(tmp_path / "old.npz")) == ["../x", "/y"]
