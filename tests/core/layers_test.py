"""Holds the order of the core's layers, as docs/architecture.md lists them."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "core" / "src"
TABLE = (
    (ROOT / "docs" / "architecture.md")
    .read_text()
    .partition("| `core/src/` |")[2]
    .partition("\n\n")[0]
)
LAYERS = re.findall(r"^\| `(\w+)/`", TABLE, re.MULTILINE)

# Any layer may hold a public handle as a value: an attribute can be a tensor, for one.
HANDLE_LIFETIME = re.compile(r"tenon::(\w+)::(~?\1|operator=)\(|tenon::detail::(retain|release)\(")


def layer_of_object(path):
    """A unity build makes one object for each folder, and names it after that."""
    unit = re.fullmatch(r"unity_(\w+)_cxx\..*", path.name)
    return unit[1] if unit else path.parent.name


def symbols(path, kinds):
    listing = subprocess.check_output(["nm", "--demangle", path], text=True)
    return set(re.findall(rf"^[0-9a-f ]{{16}} [{kinds}] (.*)$", listing, re.MULTILINE))


def test_the_manual_lists_every_folder():
    assert sorted(LAYERS) == sorted(path.name for path in SOURCE.iterdir())


def test_no_file_includes_a_later_layer():
    upward = [
        f"{path.relative_to(SOURCE)} includes {included}/"
        for path in SOURCE.rglob("*pp")
        for included in re.findall(r'#include "(\w+)/', path.read_text())
        if LAYERS.index(included) > LAYERS.index(path.parent.name)
    ]
    assert not upward, "\n".join(upward)


def test_no_layer_calls_a_later_one():
    objects = [
        (LAYERS.index(layer_of_object(Path(name))), name)
        for name in os.environ["OBJECTS"].split(":")
    ]
    homes = {symbol: layer for layer, name in objects for symbol in symbols(name, "TDBR")}
    upward = [
        f"{LAYERS[layer]} calls {symbol} in {LAYERS[homes[symbol]]}"
        for layer, name in objects
        for symbol in sorted(symbols(name, "U"))
        if homes.get(symbol, 0) > layer and not HANDLE_LIFETIME.match(symbol)
    ]
    assert set(homes.values()) == set(range(len(LAYERS)))
    assert not upward, "\n".join(upward)
