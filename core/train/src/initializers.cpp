#include <cmath>
#include <tenon/core/runtime.hpp>
#include <tenon/train/initializers.hpp>

namespace tenon::initializers {
namespace {

Tensor drawn(const Blank& blank, const char* op, Attributes attributes) {
  const Runtime runtime = blank.device.runtime();
  attributes.emplace_back("shape", blank.shape);
  attributes.emplace_back("key", runtime.tensor(blank.key).to(blank.device));
  attributes.emplace_back("counter", runtime.tensor(blank.counter).to(blank.device));
  attributes.emplace_back("dtype", blank.dtype == DType::float64 ? blank.dtype : DType::float32);
  return runtime.call(op, {}, attributes);
}

}  // namespace

Initializer constant(double value) {
  return [=](const Blank& blank) {
    const Runtime runtime = blank.device.runtime();
    const Tensor element = runtime.call("cast", {runtime.tensor(value)}, {{"dtype", blank.dtype}});
    return runtime.call("full", {}, {{"shape", blank.shape}, {"value", element}},
                        {.device = blank.device});
  };
}

Initializer uniform(double low, double high) {
  return [=](const Blank& blank) {
    return drawn(blank, "random_uniform", {{"low", low}, {"high", high}});
  };
}

Initializer normal(double mean, double deviation) {
  return [=](const Blank& blank) {
    return drawn(blank, "random_normal", {{"mean", mean}, {"deviation", deviation}});
  };
}

Initializer fan_in(double gain) {
  return [=](const Blank& blank) {
    const Shape& shape = blank.shape;
    int64_t inputs = 1;
    if (shape.rank() > 0 && shape.count() > 0) {
      inputs = shape.rank() <= 2 ? shape[0] : shape.count() / shape[0];
    }
    return normal(0, std::sqrt(gain / static_cast<double>(inputs)))(blank);
  };
}

}  // namespace tenon::initializers
