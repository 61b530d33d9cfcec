"""Runs every check that needs a GPU, and then the benchmarks, in ten minutes with no network.

It needs what compare_gpu.py does, and pytest with xdist. Each job's output goes to a log in the
folder. The exit status is 0 only if every job ran to its end and passed.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[2]

# The checks share the GPU, and end in time for the benchmarks to have it alone.
CHECKS_SHARE = 0.62
TIMED_PARTS = ["tokens", "models", "kernels"]
TEST_SHARDS = {"cuda_gpu_tests": 4, "nn_cuda_tests": 2, "linalg_cuda_tests": 1}
SANITIZED_TESTS = {
    "cuda_gpu_tests": "*_float16:*decoder_float32",
    "nn_cuda_tests": "*/float16",
    "linalg_cuda_tests": "*/float16",
}

# Products and convolutions are left out, as docs/accuracy.md exempts them on CUDA.
ACCURATE_CASES = (
    "operator and (sum or mean or prod or norm or softmax or pool or gelu or attention) "
    "and not (einsum or linear)"
)


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str | Path]
    environment: dict[str, str] = field(default_factory=dict)

    def run(self, folder: Path, deadline: float) -> str:
        """Its verdict."""
        if time.monotonic() >= deadline:
            return "not run: no time was left"
        if shutil.which(self.command[0]) is None:
            return f"not run: there is no {self.command[0]}"

        log = folder / f"{self.name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                self.command,
                env=os.environ | self.environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            status = process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return "out of time"
        return "ok" if status == 0 and b"[  SKIPPED ]" not in log.read_bytes() else "FAILED"


def test_jobs(tenon: Path) -> list[Job]:
    programs = tenon / "tests" / "bin"
    jobs = [
        Job(
            f"{name}-{shard}",
            [programs / name],
            {"GTEST_TOTAL_SHARDS": str(count), "GTEST_SHARD_INDEX": str(shard)},
        )
        for name, count in TEST_SHARDS.items()
        for shard in range(count)
    ]
    for tool in ("memcheck", "racecheck"):
        # The device asks for a kernel's parameters until CUDA refuses, which is no fault.
        options = [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
        jobs += [
            Job(
                f"{tool}-{name}",
                ["compute-sanitizer", *options, programs / name],
                {"GTEST_FILTER": tests},
            )
            for name, tests in SANITIZED_TESTS.items()
        ]
    for mode in ("eager", "compiled"):
        command: list[str | Path] = [programs / "example_train", "--device", "cuda", "--mode", mode]
        jobs.append(Job(f"training-{mode}", command))
    return jobs


def checker_jobs(tenon: Path) -> list[Job]:
    families = sorted(folder.parent.name for folder in SOURCE.glob("plugins/ops/*/CMakeLists.txt"))
    check: list[str | Path] = [
        tenon / "bin" / "opctl",
        "check",
        "--device",
        "cuda",
        "--cases",
        "10",
        "--graphs",
        "1",
        "--timeout",
        "120",
    ]
    return [
        *(Job(f"check-{name}", [*check, name]) for name in families if name != "collective"),
        Job("check-rotation", [*check, "onnx", "--op", "onnx.rotary_embedding"]),
    ]


def python_jobs(arguments: argparse.Namespace) -> list[Job]:
    package = arguments.tenon / "python"
    if arguments.wheel:
        package = arguments.folder / "python"
        with zipfile.ZipFile(arguments.wheel) as wheel:
            wheel.extractall(package)

    pytest = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider"]
    environment = {"PYTHONPATH": str(package), "TENON_TEST_DEVICE": "cuda"}
    accuracy = [
        *pytest,
        "-n",
        "6",
        "-k",
        ACCURATE_CASES,
        str(SOURCE / "tests" / "accuracy" / "test_values.py"),
    ]
    return [
        Job("beside-pytorch", [*pytest, HERE / "beside_pytorch.py"], environment),
        Job("accuracy", [*accuracy], environment),
    ]


def comparison(arguments: argparse.Namespace, name: str, *options: str) -> Job:
    program = arguments.tenon / "bin" / "gpu_bench"
    script = [sys.executable, "-u", str(HERE / "compare_gpu.py")]
    return Job(name, [*script, program, arguments.folder / "models", *options])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", type=Path, help="an unpacked archive with tests, or build/release")
    parser.add_argument("folder", type=Path, help="for the logs and the exported models")
    parser.add_argument("--wheel", type=Path, help="the Python package, which an archive lacks")
    parser.add_argument("--seconds", type=float, default=570, help="for everything")
    parser.add_argument("--only", default="", help="run the jobs whose names hold this")
    arguments = parser.parse_args()
    arguments.tenon, arguments.folder = arguments.tenon.resolve(), arguments.folder.resolve()
    return arguments


def main() -> int:
    start = time.monotonic()
    arguments = parse_arguments()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(TENON_BUILD_FOLDER=str(arguments.tenon), TENON_SOURCE_FOLDER=str(SOURCE))

    # Beside PyTorch, cuDNN may be nowhere but in its Python package.
    packaged = sorted(Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib"))
    folders = [os.environ.get("LD_LIBRARY_PATH"), *map(str, packaged)]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))

    def passes(job: Job, share: float) -> bool:
        if arguments.only not in job.name:
            return True
        verdict = job.run(arguments.folder, start + share * arguments.seconds)
        print(f"{time.monotonic() - start:4.0f} s  {job.name}: {verdict}", flush=True)
        return verdict == "ok"

    # One call shows at once if a driver or a library is missing.
    opctl = arguments.tenon / "bin" / "opctl"
    case = ["--op", "softmax", "--case", "[1., 2.]"]
    if not passes(
        Job("first-call", [opctl, "check", "nn", "--device", "cuda", *case]), CHECKS_SHARE
    ):
        print((arguments.folder / "first-call.log").read_text())
        return 1

    checks = [
        comparison(arguments, "agreement", "--parts", "agreement"),
        comparison(arguments, "export", "--parts", "export"),
        *python_jobs(arguments),
        *test_jobs(arguments.tenon),
        *checker_jobs(arguments.tenon),
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda job: passes(job, CHECKS_SHARE), checks))

    for job in (
        *(comparison(arguments, f"speed-{part}", "--parts", part) for part in TIMED_PARTS),
        comparison(arguments, "speed-with-capture", "--parts", "models", "--capture"),
    ):
        results.append(passes(job, 1))
        if arguments.only in job.name and (log := arguments.folder / f"{job.name}.log").exists():
            print(log.read_text(), flush=True)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
