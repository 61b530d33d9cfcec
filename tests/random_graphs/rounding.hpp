#pragma once

#include "sketch.hpp"

namespace tenon::test {

/// Whether `results` are the outputs of a trial but for rounding.
///
/// Each element is judged alone. It may be a few times as far off as that element moves when the
/// calls are made in float64, or with their operands changed in the last digits.
testing::AssertionResult differ_by_rounding(const Sketch& sketch, const Trial& trial,
                                            const Tensors& results);

}  // namespace tenon::test
