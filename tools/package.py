"""Packs what has been built into an archive that runs wherever it is unpacked.

It holds the programs, libraries, plugins and headers, and the libraries of the pinned environment
that they need. Those of the system and of NVIDIA stay out.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
HEADER_FOLDERS = [
    place / "include" for place in (ROOT / "sdk", ROOT / "core", ROOT / "core" / "train", BUILD)
]

# Where a binary looks for NVIDIA's libraries, after the folders of LD_LIBRARY_PATH.
TOOLKIT_LIBRARIES = "/usr/local/cuda/lib64"

# The file that goes to each path of the archive.
Contents = dict[Path, Path]


def is_binary(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def files_below(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.rglob("*")) if path.is_file())


def built_files(tests: list[str] | None) -> Contents:
    files = [*files_below(BUILD / "bin"), *files_below(BUILD / "lib")]
    if tests is not None:
        programs = files_below(BUILD / "tests" / "bin")
        files += [path for path in programs if not tests or any(map(path.match, tests))]
        files += files_below(BUILD / "tests" / "lib")
    return {path.relative_to(BUILD): path for path in files if path.suffix != ".a"}


def headers() -> Contents:
    return {
        "include" / path.relative_to(folder): path
        for folder in HEADER_FOLDERS
        for path in files_below(folder)
    }


def sources() -> Contents:
    """The source tree, in which tests find their data."""
    names = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    return {Path("source", name): ROOT / name for name in names if (ROOT / name).is_file()}


def needed_libraries(contents: Contents, environment: Path) -> Contents:
    """The environment's libraries that the binaries link, directly or not."""
    found: Contents = {}
    pending = [file for file in contents.values() if is_binary(file)]
    while pending:
        listing = subprocess.check_output(["patchelf", "--print-needed", pending.pop()], text=True)
        for name in listing.split():
            place = Path("lib", name)
            if place not in found and (environment / place).exists():
                found[place] = environment / place
                pending.append(environment / place)
    return found


def relocatable_copy(file: Path, place: Path) -> Path:
    """A stripped copy of a binary that finds its libraries from `place`. It is kept for reuse."""
    copy = BUILD / "package" / place
    if copy.exists() and copy.stat().st_mtime > file.stat().st_ctime:
        return copy

    copy.parent.mkdir(parents=True, exist_ok=True)
    draft = copy.with_name(copy.name + ".draft")
    search_path = f"$ORIGIN/{os.path.relpath('lib', place.parent)}:{TOOLKIT_LIBRARIES}"
    subprocess.check_call(["strip", "--strip-unneeded", "-o", draft, file])
    subprocess.check_call(["patchelf", "--set-rpath", search_path, draft])
    shutil.copymode(file, draft)
    return draft.replace(copy)


def write_archive(archive: Path, contents: Contents) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    with (
        tarfile.open(archive, "w:xz")
        if archive.suffix == ".xz"
        else tarfile.open(archive, "w:gz", compresslevel=4)
    ) as tar:
        for place, file in sorted(contents.items()):
            member = relocatable_copy(file, place) if is_binary(file) else file
            tar.add(member, "tenon" / place)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev package", description=__doc__)
    parser.add_argument(
        "--output",
        type=Path,
        default=BUILD / "tenon.tar.gz",
        help="a .tar.gz, or a smaller but slower .tar.xz (default: build/release/tenon.tar.gz)",
    )
    parser.add_argument(
        "--tests",
        nargs="*",
        metavar="PATTERN",
        help="add the test programs, or those that match, and the sources that they read",
    )
    arguments = parser.parse_args()

    contents = built_files(arguments.tests)
    if not contents:
        print("error: nothing has been built; run `tools/dev build` first", file=sys.stderr)
        return 1

    contents |= needed_libraries(contents, Path(os.environ["CONDA_PREFIX"]))
    contents |= headers() | {Path("LICENSE"): ROOT / "LICENSE"}
    if arguments.tests is not None:
        contents |= sources()

    write_archive(arguments.output, contents)
    print(f"{arguments.output}: {arguments.output.stat().st_size / 1e6:.1f} MB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
