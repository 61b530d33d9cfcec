"""The ABI's offsets, types and values are pinned, and the pins notice every kind of change."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "sdk/include/tenon/abi.h"
RELEASED = ROOT / "tests/sdk/abi_1_0/tenon/abi.h"
HOST_HEADER = ROOT / "core/include/tenon/host.h"
NEXT_MINOR = ("ABI_MINOR 0", "ABI_MINOR 1")


def check(header):
    command = [sys.executable, ROOT / "tools/abi_pins.py", header]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_edited(folder, *edits):
    text = RELEASED.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "abi.h").write_text(text)
    return check(folder / "abi.h")


@pytest.mark.parametrize("header", [HEADER, RELEASED, HOST_HEADER])
def test_the_header_keeps_every_pin(header):
    result = check(header)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("TENON_FLOAT32 = 12", "TENON_FLOAT32 = 14", "TENON_FLOAT32"),
        ("TENON_MAX_RANK 32", "TENON_MAX_RANK 64", "TENON_MAX_RANK"),
        ("  TenonDim* shape;", "  int64_t extra;\n  TenonDim* shape;", "TenonTensor.shape"),
        ("  int32_t rank;", "  uint32_t rank;", "TenonTensor.rank"),
        ("int64_t total, int64_t grain", "int64_t total", "TenonThreads.parallel_for"),
        ("typedef int32_t TenonStatus", "typedef uint32_t TenonStatus", "TenonStatus"),
        ('TENON_NOTE_OWNER "Tenon"', 'TENON_NOTE_OWNER "tenon"', "TENON_NOTE_OWNER"),
    ],
)
def test_a_change_is_named(tmp_path, old, new, broken):
    result = check_edited(tmp_path, (old, new), NEXT_MINOR)
    assert result.returncode == 1
    assert f"changed: {broken} " in result.stderr


def test_a_struct_grows_only_with_the_minor_version(tmp_path):
    grown = ("} TenonTensor;", "  void* extra;\n} TenonTensor;")
    assert "added: TenonTensor.extra" in check_edited(tmp_path, grown).stderr
    assert check_edited(tmp_path, grown, NEXT_MINOR).returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "breach"),
    [
        ("TenonSession* session, int64_t length", "TenonSession* session, int length", "changed"),
        ("double timeout;", "float timeout;", "changed"),
        ("void tenon_release(", "void tenon_more(void);\nvoid tenon_release(", "added"),
    ],
)
def test_the_functions_for_hosts_are_pinned_too(tmp_path, old, new, breach):
    assert old in HOST_HEADER.read_text()
    (tmp_path / "host.h").write_text(HOST_HEADER.read_text().replace(old, new))
    assert f"{breach}: " in check(tmp_path / "host.h").stderr
