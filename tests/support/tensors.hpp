#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::test {

using Tensors = std::vector<Tensor>;

/// The runtime that the tests of one program share, with the project's plugins.
const Runtime& runtime();

/// A tensor of these elements, converted to `dtype`.
Tensor tensor(DType dtype, const Shape& shape, const std::vector<double>& elements);
Tensor floats(const Shape& shape, const std::vector<double>& elements);
Tensor ints(const Shape& shape, const std::vector<int64_t>& elements);
Tensor scalar(float value);

/// The elements 0, 1, 2 and so on.
Tensor counting(const Shape& shape, DType dtype = DType::float32);

/// Seeded elements, uniform from -1 to 1.
Tensor noise(const Shape& shape, unsigned seed = 0, DType dtype = DType::float32);

/// Matches a tensor of the same dtype and shape, each of whose elements is within
/// `tolerance * max(1, |expected|)`. NaN matches NaN, and without a tolerance integers are exact.
testing::Matcher<const Tensor&> IsTensor(const Tensor& expected, double tolerance = 0);

/// Matches a callable that throws an Error with this code, whose message holds `part`.
testing::Matcher<const std::function<void()>&> Fails(ErrorCode code, const std::string& part);

/// The same, for ErrorCode::invalid_input.
testing::Matcher<const std::function<void()>&> Rejects(const std::string& part);

}  // namespace tenon::test

namespace tenon::sdk {

void PrintTo(DType dtype, std::ostream* stream);

}  // namespace tenon::sdk
