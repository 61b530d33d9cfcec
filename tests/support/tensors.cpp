#include "support/tensors.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>

namespace tenon::test {
namespace {

bool is_near(double actual, double expected, double tolerance) {
  if (!std::isfinite(expected)) {
    return std::isnan(expected) ? std::isnan(actual) : actual == expected;
  }
  return std::abs(actual - expected) <= tolerance * std::max(1.0, std::abs(expected));
}

bool same_bytes(const Tensor& left, const Tensor& right) {
  return left.count() == 0 ||
         std::memcmp(left.to(runtime()).dense().data(), right.to(runtime()).dense().data(),
                     left.count() * element_bytes(left.dtype())) == 0;
}

class TensorMatcher : public testing::MatcherInterface<const Tensor&> {
 public:
  TensorMatcher(Tensor expected, double tolerance)
      : expected_(std::move(expected)), tolerance_(tolerance) {}

  bool MatchAndExplain(const Tensor& actual, testing::MatchResultListener* why) const override {
    if (actual.dtype() != expected_.dtype() || actual.shape() != expected_.shape()) {
      *why << "which is " << name_of(actual.dtype()) << " " << actual.shape();
      return false;
    }

    const std::vector<double> got = actual.to_doubles();
    const std::vector<double> wanted = expected_.to_doubles();
    for (size_t index = 0; index < got.size(); ++index) {
      if (!is_near(got[index], wanted[index], tolerance_)) {
        *why << "whose element " << index << " is " << got[index] << ", not " << wanted[index];
        return false;
      }
    }
    return tolerance_ > 0 || sdk::kFloats.contains(actual.dtype()) || same_bytes(actual, expected_);
  }

  void DescribeTo(std::ostream* stream) const override {
    *stream << "is " << name_of(expected_.dtype()) << " " << expected_.shape() << " " << expected_;
  }

 private:
  Tensor expected_;
  double tolerance_;
};

class FailureMatcher : public testing::MatcherInterface<const std::function<void()>&> {
 public:
  FailureMatcher(ErrorCode code, std::string part) : code_(code), part_(std::move(part)) {}

  bool MatchAndExplain(const std::function<void()>& action,
                       testing::MatchResultListener* why) const override {
    try {
      action();
    } catch (const Error& error) {
      *why << "which throws (" << name_of(error.code()) << ") " << error.what();
      return error.code() == code_ && std::strstr(error.what(), part_.c_str()) != nullptr;
    }
    *why << "which throws nothing";
    return false;
  }

  void DescribeTo(std::ostream* stream) const override {
    *stream << "throws (" << name_of(code_) << ") with \"" << part_ << "\"";
  }

 private:
  ErrorCode code_;
  std::string part_;
};

}  // namespace

const Runtime& runtime() {
  static const Runtime shared;
  return shared;
}

Tensor tensor(DType dtype, const Shape& shape, const std::vector<double>& elements) {
  if (std::ssize(elements) != shape.count()) {
    throw std::logic_error("the test gives the wrong number of elements for " + to_string(shape));
  }

  Tensor result = Tensor::empty(runtime(), dtype, shape);
  sdk::visit_dtype(dtype, [&]<typename T>() {
    std::ranges::transform(elements, static_cast<T*>(result.mutable_data()),
                           sdk::to_element<T, double>);
  });
  return result;
}

Tensor floats(const Shape& shape, const std::vector<double>& elements) {
  return tensor(DType::float32, shape, elements);
}

Tensor ints(const Shape& shape, const std::vector<int64_t>& elements) {
  return runtime().tensor(std::span(elements), shape);
}

Tensor scalar(float value) { return runtime().tensor(value); }

Tensor counting(const Shape& shape, DType dtype) {
  std::vector<double> elements(shape.count());
  std::iota(elements.begin(), elements.end(), 0.0);
  return tensor(dtype, shape, elements);
}

Tensor noise(const Shape& shape, unsigned seed, DType dtype) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<double> elements(shape.count());
  std::ranges::generate(elements, [&] { return uniform(generator); });
  return tensor(dtype, shape, elements);
}

testing::Matcher<const Tensor&> IsTensor(const Tensor& expected, double tolerance) {
  return testing::MakeMatcher(new TensorMatcher(expected, tolerance));
}

testing::Matcher<const std::function<void()>&> Fails(ErrorCode code, const std::string& part) {
  return testing::MakeMatcher(new FailureMatcher(code, part));
}

testing::Matcher<const std::function<void()>&> Rejects(const std::string& part) {
  return Fails(ErrorCode::invalid_input, part);
}

}  // namespace tenon::test

void tenon::sdk::PrintTo(DType dtype, std::ostream* stream) { *stream << name_of(dtype); }
