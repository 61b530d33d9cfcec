"""The tutorials quote code that the tests build, and point to files that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TUTORIALS = ["plugins.md", "hosts.md", "devices.md", "training.md", "sessions.md"]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize("page", TUTORIALS)
def test_code_is_quoted_from_the_examples(page):
    sources = [
        squeezed(file.read_text())
        for folder in ("tests/examples", "sdk/templates")
        for pattern in ("*.c", "*.cpp", "*.py", "*.onnxtxt", "CMakeLists.txt")
        for file in (ROOT / folder).rglob(pattern)
    ]
    blocks = re.findall(
        r"```(?:c|cpp|cmake|onnx)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S
    )
    assert blocks
    assert [block for block in blocks if not any(squeezed(block) in s for s in sources)] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    links = re.findall(r"\]\(([\w./#-]+)\)", text)
    paths = re.findall(r"`((?:core|plugins/\w+|sdk|tests|tools)/[\w./]+)`", text)
    assert [link for link in links if not leads_somewhere(page, link)] == []
    assert [path for path in paths if not (ROOT / path).exists()] == []
