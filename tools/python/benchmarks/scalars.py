"""Times the addition of two scalars from Python, in turns with NumPy and PyTorch."""

import importlib
import importlib.util
import statistics
import timeit

CALLS = 20_000
ROUNDS = 31
TARGET = 2.0


def main() -> None:
    names = [name for name in ("tenon", "numpy", "torch") if importlib.util.find_spec(name)]
    timers = {}
    for name in names:
        library = importlib.import_module(name)
        x, y = (library.asarray(number, dtype=library.float32) for number in (1.0, 2.0))
        assert float(x + y) == 3.0
        timers[name] = timeit.Timer("x + y", globals={"x": x, "y": y})

    rounds = [{name: timer.timeit(CALLS) for name, timer in timers.items()} for _ in range(ROUNDS)]
    seconds = {name: statistics.median(times[name] for times in rounds) / CALLS for name in names}
    for name in names:
        ratio = seconds[name] / seconds["tenon"]
        target = f" (target: at least {TARGET})" if name == "torch" else ""
        print(f"{name:6} {seconds[name] * 1e9:6.0f} ns {ratio:5.2f} times Tenon's{target}")
    if "torch" not in names:
        print("PyTorch is not installed, so the target was not measured.")


if __name__ == "__main__":
    main()
