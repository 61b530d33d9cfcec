#pragma once

#include <span>
#include <string>
#include <tenon/core/dtype.hpp>
#include <vector>

namespace tenon::detail {

/// A float of `dtype` alone, as NumPy writes a scalar: the fewest digits that identify it.
std::string format_scalar(double value, DType dtype);

/// Floats of `dtype` as NumPy writes an array's: in one notation, and aligned at the point.
std::vector<std::string> format_aligned(std::span<const double> values, DType dtype);

}  // namespace tenon::detail
