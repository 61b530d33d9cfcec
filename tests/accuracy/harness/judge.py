"""How far each element may lie from the right one."""

from dataclasses import dataclass

import numpy as np

from harness.formats import Real
from harness.inputs import is_real

# In units of the working precision: how much every input may seem to have been off, and the result.
INPUT_ULPS = 4
RESULT_ULPS = 8

# A subnormal factor has few digits, and what it multiplies may be in the hundreds.
SUBNORMAL_STEPS = 1024

TRIALS = 8


@dataclass(frozen=True)
class Verdict:
    expected: np.ndarray
    allowance: np.ndarray
    greatest: float

    def complaint(self, result):
        """Describes the worst element of a result, or is None if all are right."""
        if result.shape != self.expected.shape:
            return f"the shape is {result.shape}, and not {self.expected.shape}"

        actual, expected = result.astype(Real), self.expected.astype(Real)
        with np.errstate(all="ignore"):
            # An infinity is right for any number that the dtype cannot hold.
            overflows = np.sign(actual) * expected + self.allowance >= self.greatest
            is_right = np.where(
                np.isinf(actual), overflows, np.abs(actual - expected) <= self.allowance
            )
        has_no_number = np.isnan(expected) | (np.abs(expected) > self.greatest)
        is_right |= np.isnan(actual) & has_no_number & ~np.isinf(expected)
        if is_right.all():
            return None

        place = np.flatnonzero(~is_right)[0]
        return (
            f"{np.count_nonzero(~is_right)} of {is_right.size} are wrong: element {place} is "
            f"{actual.flat[place]:.9g}, and not {expected.flat[place]!s} "
            f"within {self.allowance.flat[place]:.2g}"
        )


def sensitivity(case, numbers, expected, format, random):
    """How far each result moves when the inputs move by a few roundings.

    The first trial moves all inputs one way, which is what shows the conditioning of a sum.
    """
    doubts = [np.abs(each) if is_real(each) else None for each in numbers]
    if case.doubt is not None:
        doubts[0] = case.doubt(numbers[0])

    def moved(each, doubt, trial):
        if doubt is None:
            return each
        steps = random.normal(size=each.shape) if trial else 1
        return each + steps * INPUT_ULPS * format.working.epsilon * np.nan_to_num(doubt, posinf=0)

    farthest = np.zeros_like(expected)
    for trial in range(TRIALS):
        result = case.formula(*map(moved, numbers, doubts, [trial] * len(numbers)))
        distance = np.abs(result - expected)
        farthest = np.where(np.isfinite(distance), np.maximum(farthest, distance), farthest)
    return farthest


def judge(case, numbers, format, random):
    with np.errstate(all="ignore"):
        expected = np.asarray(case.formula(*numbers))
        if expected.dtype.kind != "f":
            return Verdict(expected, np.zeros(expected.shape), format.greatest)

        size = np.where(np.isfinite(expected), np.abs(expected), 0).astype(Real)
        allowance = format.epsilon * (size / 2 + format.least_normal / 2)
        if not case.exact:
            allowance += RESULT_ULPS * format.working.epsilon * size
            allowance += (
                SUBNORMAL_STEPS * Real(format.working.epsilon) * format.working.least_normal
            )
            allowance += sensitivity(case, numbers, expected, format, random)
        return Verdict(expected, np.asarray(allowance), format.greatest)
