"""Pins abi.h or host.h: every field's offset and type, typedef, function and constant."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADER = ROOT / "sdk" / "include" / "tenon" / "abi.h"

# By a header's name: its pins, and the macro that holds its minor version.
INTERFACES = {
    "abi.h": (ROOT / "tests" / "sdk" / "abi_1_0" / "pins.txt", "TENON_ABI_MINOR"),
    "host.h": (ROOT / "tests" / "core" / "c_api" / "pins.txt", "TENON_HOST_MINOR"),
}

STRUCT = re.compile(r"typedef struct (\w+) \{(.*?)\} \1;", re.DOTALL)
FUNCTION = re.compile(r"^(\w[\w *]*) (tenon_\w+)(\([^;]*\));", re.MULTILINE)
DECLARED_NAME = re.compile(r"(?<=\(\*)\w+(?=\))|\w+$")
PARAMETER_NAME = re.compile(r"(?<=[\w*]) \w+(?=[,)])")

# What is pinned of each name.
Pins = dict[str, str]


def name_and_type(declaration: str) -> tuple[str, str]:
    text = " ".join(declaration.split())
    name = DECLARED_NAME.search(text)
    if name is None:
        raise ValueError(f"cannot read the declaration {text!r}")
    return name[0], PARAMETER_NAME.sub("", text[: name.start()] + text[name.end() :]).strip()


def evaluate(header: Path, expressions: list[str]) -> list[str]:
    """The values that the C compiler gives to integer expressions."""
    prints = "".join(f'printf("%lld\\n", (long long)({text}));' for text in expressions)
    source = f'#include <stdio.h>\n#include "{header.resolve()}"\nint main(void) {{{prints}}}'
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "values")
        compiler = [os.environ.get("CC", "cc"), "-std=c11", "-x", "c", "-", "-o", str(program)]
        subprocess.run([*compiler, f"-I{HEADER.parents[1]}"], input=source, text=True, check=True)
        return subprocess.check_output([program], text=True).split()


def pins_of(header: Path) -> Pins:
    text = re.sub(r"/\*.*?\*/|\\\n", "", header.read_text(), flags=re.DOTALL)

    pins: Pins = {}
    for declaration in re.findall(r"typedef ([^;]+);", STRUCT.sub("", text)):
        name, kind = name_and_type(declaration)
        pins[name] = f"is {kind}"
    for result, name, parameters in FUNCTION.findall(text):
        pins[name] = f"is {result} {PARAMETER_NAME.sub('', ' '.join(parameters.split()))}"
    for name, body in re.findall(r'^#define (\w+)(?:\(.*?\))? +(".*)', text, re.MULTILINE):
        pins[name] = f"is {' '.join(body.split())}"

    constants = re.findall(r'^#define (\w+) +[^" ]', text, re.MULTILINE)
    for body in re.findall(r"enum \{(.*?)\}", text, re.DOTALL):
        constants += re.findall(r"(\w+)[^,]*", body)
    for name, value in zip(constants, evaluate(header, constants), strict=True):
        pins[name] = f"is {value}"

    fields = [
        (struct, *name_and_type(declaration))
        for struct, body in STRUCT.findall(text)
        for declaration in body.split(";")[:-1]
    ]
    offsets = evaluate(header, [f"offsetof({struct}, {name})" for struct, name, _ in fields])
    for (struct, name, kind), offset in zip(fields, offsets, strict=True):
        pins[f"{struct}.{name}"] = f"at {offset} is {kind}"
    return pins


def check(header: Path) -> list[str]:
    """How a header breaks the pins. Only one of a later minor version may add names."""
    file, minor = INTERFACES[header.name]
    pinned = dict(line.split(" ", 1) for line in file.read_text().splitlines())
    found = pins_of(header)
    is_later = found.pop(minor) != pinned.pop(minor)

    changed = [
        f"changed: {name} {pin}, but now {found.get(name, 'is missing')}"
        for name, pin in pinned.items()
        if found.get(name) != pin
    ]
    return changed + [f"added: {name}" for name in found if name not in pinned and not is_later]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("header", nargs="?", type=Path, default=HEADER)
    parser.add_argument("--print", action="store_true", help="print its pins, for a release")
    arguments = parser.parse_args()
    if arguments.print:
        print(*(f"{name} {pin}" for name, pin in pins_of(arguments.header).items()), sep="\n")
        return 0

    if breaches := check(arguments.header):
        advice = "A released interface only grows, at its ends and with a higher minor version."
        print(*breaches, advice, sep="\n", file=sys.stderr)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
