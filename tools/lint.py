"""Runs clang-format, clang-tidy, ruff and mypy. Every warning is an error."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
C_SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}
GCC_ONLY_FLAGS = ("-fvect-cost-model", "-fno-semantic-interposition", "-fno-gnu-unique")


@dataclass(frozen=True)
class Unit:
    """A source file and the flags that it is compiled with."""

    path: Path
    compiler: str
    flags: list[str]


def source_files(paths: list[Path]) -> list[Path]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--"]
    chosen = [str(path.resolve()) for path in paths]
    names = subprocess.check_output(listing + chosen, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if (ROOT / name).exists()]


def parts_of(path: Path) -> list[Path]:
    """The files that a unity source joins, or else the file itself."""
    if path.parent.name != "Unity":
        return [path]
    return [(ROOT / name).resolve() for name in re.findall(r'#include "(.+)"', path.read_text())]


def compiled_units(files: list[Path]) -> list[Unit]:
    """What the build compiles of the C and C++ files among `files`, each once."""
    units: dict[Path, Unit] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        if any(part in files and part.suffix in {".c", ".cpp"} for part in parts_of(path)):
            compiler, *words = shlex.split(entry["command"])
            flags = words[: words.index("-o")]
            kept = [flag for flag in flags if not flag.startswith(GCC_ONLY_FLAGS)]
            units.setdefault(path, Unit(path, compiler, kept))
    return list(units.values())


def fingerprint(unit: Unit) -> str:
    """Changes with the unit, the project's headers that it includes, the checks or the tools."""
    scan = [unit.compiler, *unit.flags, "-MM", "-MG", str(unit.path)]
    rule = subprocess.check_output(scan, cwd=BUILD, text=True).replace("\\\n", " ")
    included = [BUILD / name for name in shlex.split(rule.partition(": ")[2])]

    digest = hashlib.sha256(" ".join([*unit.flags, str(unit.path)]).replace(str(ROOT), "").encode())
    for path in [*included, ROOT / ".clang-tidy", ROOT / "environment.yml"]:
        content = path.read_bytes() if path.exists() else b""
        digest.update(content.replace(bytes(ROOT), b""))
    return digest.hexdigest()


def tidy(unit: Unit) -> bool:
    """Runs clang-tidy, unless this very input has passed before."""
    passed = Path(os.environ["TENON_CACHE"]) / "tidy" / fingerprint(unit)
    if passed.exists():
        return True

    command = ["clang-tidy", "--quiet", str(unit.path), "--", *unit.flags, *toolchain_flags()]
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False

    passed.parent.mkdir(parents=True, exist_ok=True)
    passed.touch()
    return True


def toolchain_flags() -> list[str]:
    """Points clang at the headers that the environment's gcc uses."""
    prefix = Path(os.environ["CONDA_PREFIX"])
    triple = "x86_64-conda-linux-gnu"
    return [
        f"--target={triple}",
        f"--sysroot={prefix / triple / 'sysroot'}",
        f"--gcc-toolchain={prefix}",
        f"-isystem{prefix / 'include'}",
        "-Wno-c2y-extensions",
    ]


def run_on(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.call([*command, *map(str, files)], cwd=ROOT) == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="default: the whole tree")
    parser.add_argument("--format", action="store_true", help="reformat instead of checking")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    files = source_files(arguments.paths)
    c_files = [path for path in files if path.suffix in C_SUFFIXES]
    python_files = [path for path in files if path.suffix == ".py"]
    if arguments.format:
        formatted = run_on(["clang-format", "-i"], c_files)
        return 0 if run_on(["ruff", "format", "--quiet"], python_files) and formatted else 1

    typed_files = [path for path in python_files if not path.is_relative_to(ROOT / "tests")]
    results = [
        run_on(["clang-format", "--dry-run", "--Werror"], c_files),
        run_on(["ruff", "format", "--check", "--quiet"], python_files),
        run_on(["ruff", "check", "--quiet"], python_files),
        run_on(["mypy"], typed_files),
    ]
    units = compiled_units(c_files)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results += pool.map(tidy, units)

    verdict = "clean" if all(results) else "FAILED"
    print(f"lint: {len(c_files)} C and C++ files, {len(python_files)} Python files: {verdict}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
