"""Installs each kind of package outside the checkout, and runs a model with it.

    tools/dev exec python tests/packages/try_packages.py [KIND...]

Tenon itself is built in the pinned environment. What uses a package runs without it, with the
system's compilers if there are any. The kinds that fetch from git take the last commit.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "tests/examples"
MODEL = EXAMPLES / "host/model.onnxtxt"
BUILD = Path(os.environ.get("TENON_BUILD_FOLDER", ROOT / "build/release"))
JOBS = os.environ.get("TENON_JOBS", str(os.cpu_count()))

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
STRANGER = {"PATH": SYSTEM_PATH}
LOOPBACK = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "UCX_TLS": "self,sm"}
HOST_OUTPUT = "(2,) has length 5.0\ny = [0. 3.]\nscore = 9\n"


def run(*command, env=STRANGER, cwd=None):
    words = [str(word) for word in command]
    result = subprocess.run(words, env=env, cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"error: {' '.join(words)}\n{result.stdout}{result.stderr}")
    return result.stdout


def expect(actual, expected):
    if actual != expected:
        sys.exit(f"error: expected {expected!r}, but got {actual!r}")


def toolchains():
    """The environments to build in: one for each compiler of the system, or else the pinned one."""
    found = [
        STRANGER | {"CC": c, "CXX": cxx}
        for c, cxx in [("gcc", "g++"), ("clang", "clang++")]
        if all(shutil.which(tool, path=SYSTEM_PATH) for tool in (c, cxx, "cmake", "make"))
    ]
    return found or [os.environ | {"CMAKE_GENERATOR": "Ninja"}]


def build(source, folder, toolchain, *options):
    flags = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
    run("cmake", "-S", source, "-B", folder, *flags, *options, env=toolchain)
    run("cmake", "--build", folder, "--parallel", JOBS, env=toolchain)
    return folder


def run_model(opctl, work):
    np.save(work / "features.npy", np.array([[1, 2]], np.float32))
    features = f"features={work}/features.npy"
    run(opctl, "run", MODEL, "--input", features, "--output", work / "scores.npz")
    expect(np.load(work / "scores.npz")["score"].tolist(), [[9.0]])


def run_in_onnxruntime(library):
    script = f"""
import numpy, onnx.parser, onnxruntime
onnxruntime.register_execution_provider_library("TenonExecutionProvider", {str(library)!r})
model = onnx.parser.parse_model(open({str(MODEL)!r}).read()).SerializeToString()
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(model, options, ["TenonExecutionProvider"])
print(session.run(["score"], {{"features": numpy.float32([[1, 2]])}})[0].item())
"""
    expect(run(sys.executable, "-c", script), "9.0\n")


def write_and_check_plugins(opctl, work, toolchain):
    for name, language in [("in_cpp", "c++"), ("in_c", "c")]:
        run(opctl, "new", work / name, "--lang", language)
        built = build(work / name, work / name / "build", toolchain)
        run(opctl, "check", built / f"lib{name}.so")


def require_self_contained(prefix):
    """No binary may find a library in the checkout or the pinned environment."""
    for binary in [*prefix.glob("bin/*"), *prefix.glob("tests/bin/*"), *prefix.rglob("*.so")]:
        libraries = run("ldd", binary)
        for place in (ROOT, os.environ["CONDA_PREFIX"]):
            if f"=> {place}/" in libraries:
                sys.exit(f"error: {binary} uses {place}:\n{libraries}")


def require_no_mpi(prefix):
    """Unless the machine has an MPI of its own, a collective's error says how to get one."""
    expect(list(prefix.glob("lib/libmpi*")), [])
    if "not found" in run("ldd", prefix / "lib/tenon/plugins/libtenon_collective.so"):
        command = [prefix / "bin/opctl", "describe", "collective.rank"]
        error = subprocess.run(command, env=STRANGER, capture_output=True, text=True).stderr
        expect("pip install mpich" in error, True)


def try_c_host(prefix, work, toolchain):
    pkg_config = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "tenon", env=pkg_config))
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    source = EXAMPLES / "c_host/main.c"
    run(toolchain["CC"], *strict, source, *flags, "-o", work / "c_host", env=toolchain)
    expect(run(work / "c_host", MODEL), "features has rank 2\nscores: 9 4\n")


def try_tree(prefix, work, toolchain):
    """Hosts that use find_package and pkg-config, and new plugins, against an installed tree."""
    host = build(EXAMPLES / "host", work / "host", toolchain, f"-DCMAKE_PREFIX_PATH={prefix}")
    expect(run(host / "first_host", MODEL), HOST_OUTPUT)
    try_c_host(prefix, work, toolchain)
    write_and_check_plugins(prefix / "bin/opctl", work, toolchain)


def install(work):
    """`cmake --install`, moved elsewhere, with each compiler."""
    run("cmake", "--install", BUILD, "--prefix", work / "first", env=os.environ)
    prefix = (work / "first").rename(work / "moved here")
    require_self_contained(prefix)
    run_model(prefix / "bin/opctl", work)
    require_no_mpi(prefix)
    run_in_onnxruntime(prefix / "lib/libtenon_onnxruntime.so")

    for number, toolchain in enumerate(toolchains()):
        print(" ", run(toolchain["CXX"], "--version", env=toolchain).splitlines()[0], flush=True)
        try_tree(prefix, work / str(number), toolchain)


def standalone(work):
    """The example plugins and one of the project's, each by itself against an install."""
    run("cmake", "--install", BUILD, "--prefix", work / "tenon", env=os.environ)
    opctl, found = work / "tenon/bin/opctl", f"-DCMAKE_PREFIX_PATH={work}/tenon"

    for number, toolchain in enumerate(toolchains()):
        acme = build(EXAMPLES / "acme", work / f"acme{number}", toolchain, found)
        expect((acme / "include/tenon/ops/acme.hpp").exists(), True)
        run(opctl, "check", acme / "libacme.so")

        toy = build(EXAMPLES / "toy_device", work / f"toy{number}", toolchain, found)
        listing = run(opctl, "list", "--device", "toy", "--plugin", toy / "libtoy_device.so")
        expect("multiply" in listing, True)

    control = build(ROOT / "plugins/ops/control", work / "control", toolchains()[0], found)
    shutil.copy(control / "libtenon_control.so", work / "tenon/lib/tenon/plugins")
    run(opctl, "describe", "if")


def archive(work):
    """The archive of `tools/dev package`, with one of the test programs."""
    options = ["--output", work / "tenon.tar.gz", "--tests", "first_host"]
    run(ROOT / "tools/dev", "package", *options, env=os.environ)
    run("tar", "-xf", work / "tenon.tar.gz", "-C", work)
    require_self_contained(work / "tenon")
    run_model(work / "tenon/bin/opctl", work)
    expect(run(work / "tenon/tests/bin/first_host", MODEL), HOST_OUTPUT)
    try_tree(work / "tenon", work, toolchains()[0])


def pip_install(venv, *arguments):
    """With the caches and registries of this machine, but not the pinned environment."""
    pinned = ("CC", "CXX", "CONDA_PREFIX", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in pinned}
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        venv,
        "install",
        *arguments,
        env=environment | STRANGER,
    )


def try_python_package(work, source):
    """Installs it for the system's Python, if that has this one's version."""
    name = f"python3.{sys.version_info.minor}"
    python = shutil.which(name, path=SYSTEM_PATH) or sys.executable
    run(python, "-m", "venv", "--without-pip", work / "venv")
    pip_install(work / "venv", source)

    # The system's C++ runtime is loaded first, as another package would.
    script = (
        "import ctypes; ctypes.CDLL('libstdc++.so.6'); import tenon; "
        f"print(tenon.compile({str(MODEL)!r})(features=[[1., 2.]])['score'].item())"
    )
    expect(run(work / "venv/bin/python", "-c", script, cwd=work), "9.0\n")

    package = work / "venv/lib" / name / "site-packages/tenon"
    require_self_contained(package)
    require_no_mpi(package)
    script = "import tenon; print(tenon.bridges.onnxruntime.library_path())"
    run_in_onnxruntime(run(work / "venv/bin/python", "-c", script, cwd=work).strip())
    expect((package / "bridges/torch/__init__.py").exists(), True)
    symbols = run("nm", "--dynamic", package / "lib/libstdc++-tenon.so.6", env=os.environ)
    expect([line for line in symbols.splitlines() if " u " in line], [])
    run_model(work / "venv/bin/opctl", work)
    write_and_check_plugins(work / "venv/bin/opctl", work, toolchains()[0])

    pip_install(work / "venv", "mpich")
    script = "import tenon; print(tenon.collective.size().item())"
    expect(run(work / "venv/bin/python", "-c", script, cwd=work, env=STRANGER | LOOPBACK), "1\n")


def pip_folder(work):
    """`pip install .`, with opctl and the SDK."""
    try_python_package(work, ROOT)


def pip_git(work):
    """pip, from a git URL."""
    try_python_package(work, f"git+{ROOT.as_uri()}")


def fetch_content(work):
    """A host that builds Tenon from a git URL, with the pinned environment's libraries."""
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT, env=os.environ).strip()
    (work / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(fetching_host LANGUAGES CXX)
        include(FetchContent)
        FetchContent_Declare(Tenon GIT_REPOSITORY {ROOT.as_uri()} GIT_TAG {commit})
        FetchContent_MakeAvailable(Tenon)
        add_subdirectory([[{EXAMPLES}/host]] host)""")

    # With no build type and few plugins it compiles in minutes.
    folders = "devices/cpu;formats/onnx;ops/elementwise;ops/layout;ops/linalg;ops/reduce"
    options = [f"-DCMAKE_PREFIX_PATH={os.environ['CONDA_PREFIX']}"]
    options += [f"-DTENON_PLUGIN_FOLDERS={folders}"]
    built = build(work, work / "build", os.environ | {"CMAKE_GENERATOR": "Ninja"}, *options)
    expect(run(built / "host/first_host", MODEL), HOST_OUTPUT)

    programs = [file.name for file in (built / "_deps/tenon-build/bin").iterdir()]
    expect(programs, ["tenon-generate"])


KINDS = {
    kind.__name__.replace("_", "-"): kind
    for kind in (install, standalone, archive, pip_folder, pip_git, fetch_content)
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"default: {' '.join(KINDS)}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the results there")
    arguments = parser.parse_args()
    names = arguments.kinds or KINDS
    if unknown := set(names) - set(KINDS):
        parser.error(f"there is no kind {unknown.pop()!r}")

    for name in names:
        print(f"{name}: {KINDS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="tenon-package-") as scratch:
            work = (arguments.keep or Path(scratch)).resolve() / name
            work.mkdir(parents=True)
            KINDS[name](work)
        print("  works")


if __name__ == "__main__":
    main()
