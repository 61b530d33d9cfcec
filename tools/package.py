"""Packs an install into an archive that runs wherever it is unpacked.

It holds the programs, libraries, plugins and headers, and the libraries of the pinned environment
that they need. Those of the system and of NVIDIA stay out, and so does MPI unless it is asked for.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"


def stage_test_binaries(prefix: Path, patterns: list[str]) -> list[Path]:
    """Of what has been built: the test programs that match, their plugins, and the benchmarks."""
    programs = sorted(BUILD.glob("tests/bin/*"))
    files = [path for path in programs if not patterns or any(map(path.match, patterns))]
    if not files:
        sys.exit("error: no such test program has been built; run `tools/dev build` first")
    files += [*BUILD.glob("tests/lib/*.so"), *BUILD.glob("bin/*bench*")]

    copies = [prefix / file.relative_to(BUILD) for file in files]
    for file, copy in zip(files, copies, strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        subprocess.check_call(["strip", "--strip-unneeded", "-o", copy, file])
    return copies


def stage_sources(folder: Path) -> None:
    """The source tree, in which tests find their data."""
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


def install(prefix: Path, more_binaries: list[Path], with_mpi: bool) -> None:
    """`cmake --install --strip`, which then bundles for the other binaries too."""
    settings = {
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_INSTALL_DO_STRIP": "ON",
        "TENON_ALSO_BUNDLE": ";".join(map(str, more_binaries)),
        "TENON_BUNDLE_MPI": "ON" if with_mpi else "OFF",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    command = ["cmake", *definitions, "-P", str(BUILD / "cmake_install.cmake")]
    subprocess.check_call(command, stdout=subprocess.DEVNULL, env=os.environ | {"DESTDIR": ""})


def write_archive(archive: Path, folder: Path) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    with (
        tarfile.open(archive, "w:xz")
        if archive.suffix == ".xz"
        else tarfile.open(archive, "w:gz", compresslevel=4)
    ) as tar:
        tar.add(folder, "tenon")


def main() -> None:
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
    parser.add_argument("--mpi", action="store_true", help="add MPI, for the collective operators")
    arguments = parser.parse_args()

    if subprocess.call(["cmake", "--build", BUILD, "--target", "installable"]) != 0:
        sys.exit("error: the build failed")

    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        prefix = Path(scratch, "tenon")
        if arguments.tests is None:
            install(prefix, [], arguments.mpi)
        else:
            install(prefix, stage_test_binaries(prefix, arguments.tests), arguments.mpi)
            stage_sources(prefix / "source")
        write_archive(arguments.output, prefix)
    print(f"{arguments.output}: {arguments.output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
