"""The tutorials quote code that the tests build, and point to files that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TUTORIALS = ["plugins.md", "hosts.md", "devices.md"]
PAGES = [*TUTORIALS, "abi.md", "compatibility.md"]


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize("page", TUTORIALS)
def test_code_is_quoted_from_the_examples(page):
    sources = [
        squeezed(file.read_text())
        for folder in ("tests/examples", "sdk/templates")
        for pattern in ("*.cpp", "*.onnxtxt", "CMakeLists.txt")
        for file in (ROOT / folder).rglob(pattern)
    ]
    blocks = re.findall(
        r"```(?:cpp|cmake|onnx)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S
    )
    assert blocks
    assert [block for block in blocks if not any(squeezed(block) in s for s in sources)] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_and_paths_lead_somewhere(page):
    text = (ROOT / "docs" / page).read_text()
    targets = [ROOT / "docs" / link for link in re.findall(r"\]\(([\w./]+)\)", text)]
    targets += [ROOT / path for path in re.findall(r"`((?:plugins/ops|tests)/[\w./]+)`", text)]
    assert targets
    assert [target for target in targets if not target.exists()] == []
