#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "opctl/check/attributes.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/random.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// A case as the function "sum of the float outputs' elements, each times its own weight".
class WeightedSum {
 public:
  WeightedSum(const Subject& subject, const Case& call)
      : subject_(subject),
        options_{.device = subject.home, .output_count = call.output_count},
        record_{.inputs = {},
                .attributes = attributes_of(subject.runtime, subject.schema, call),
                .outputs = {}} {
    for (const Operand& input : call.inputs) {
      record_.inputs.push_back(Array::of(input).tensor(subject.home));
    }
    record_.outputs = subject.op(record_.inputs, record_.attributes, options_);

    Random random(0);
    for (const Tensor& output : record_.outputs) {
      Operand weights{output.dtype(), {}, std::vector<Number>(kWeightPeriod)};
      const Shape shape = output.shape();
      weights.shape.assign(shape.begin(), shape.end());
      std::ranges::generate(weights.elements, [&] { return 0.5 + random.fraction(); });
      weights_.push_back(is_float(output.dtype()) ? Array::of(weights) : Array());
    }
  }

  [[nodiscard]] const std::vector<Tensor>& outputs() const { return record_.outputs; }

  /// What the hook gives for each input; nothing if it declines the call.
  [[nodiscard]] std::optional<Arrays> gradients(const std::vector<size_t>& inputs) const {
    std::vector<Tensor> upstream;
    upstream.reserve(weights_.size());
    for (const Array& weights : weights_) {
      upstream.push_back(weights.tensor(subject_.home));
    }
    std::vector<bool> wanted(record_.inputs.size());
    for (const size_t input : inputs) {
      wanted[input] = true;
    }

    try {
      Arrays arrays;
      for (const Tensor& gradient : subject_.op.gradient(record_, upstream, wanted)) {
        arrays.push_back(gradient ? Array::of(gradient) : Array());
      }
      return arrays;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::unsupported || error.code() == ErrorCode::out_of_memory) {
        return std::nullopt;
      }
      throw Violation("gradient", "the gradient fails: " + error.cause());
    }
  }

  struct Value {
    Number sum = 0;
    Number magnitude = 0;  ///< The sum of the terms' absolute values.
  };

  /// The function's value with one input replaced. It is NaN where the call fails or changes shape.
  [[nodiscard]] Value at(size_t input, const Array& replacement) const {
    std::vector<Tensor> inputs = record_.inputs;
    inputs[input] = replacement.tensor(subject_.home);
    std::vector<Tensor> outputs;
    try {
      outputs = subject_.op(inputs, record_.attributes, options_);
    } catch (const Error&) {
      return {.sum = NAN};
    }

    Value value;
    for (size_t output = 0; output < outputs.size(); ++output) {
      const Array& weights = weights_[output];
      if (weights && outputs[output].shape() != weights.shape) {
        return {.sum = NAN};
      }
      const Array terms = Array::of(outputs[output]);
      for (int64_t index = 0, count = weights ? weights.count() : 0; index < count; ++index) {
        const Number term = weights.at(index) * terms.at(index);
        value.sum += term;
        value.magnitude += std::abs(term);
      }
    }
    return value;
  }

 private:
  static constexpr size_t kWeightPeriod = 61;

  const Subject& subject_;
  CallOptions options_;
  Operator::Record record_;
  Arrays weights_;
};

/// The inputs that have a gradient in this trial.
std::vector<size_t> differentiable_inputs(const Trial& trial) {
  const auto is_real = [](const Array& output) { return is_float(output.dtype); };
  if (!trial.subject.schema.has_gradient || !trial.outcome.outputs ||
      std::ranges::none_of(*trial.outcome.outputs, is_real)) {
    return {};
  }

  std::vector<size_t> inputs = data_inputs(trial.subject.schema, trial.call);
  std::erase_if(inputs, [&](size_t index) { return !is_float(trial.call.inputs[index].dtype); });
  return inputs;
}

/// A gradient's part for one element of an input, summed over the axes that were broadcast.
Number gradient_at(const Array& gradient, const Shape& shape, int64_t element) {
  if (!gradient || gradient.shape == shape) {
    return gradient ? gradient.at(element) : 0;
  }

  Number total = 0;
  for (int64_t index = 0, count = gradient.count(); index < count; ++index) {
    int64_t source = 0;
    int64_t stride = 1;
    int64_t rest = index;
    for (int64_t axis = -1; axis >= -shape.rank(); --axis) {
      source += (rest % gradient.shape[axis]) % shape[axis] * stride;
      rest /= gradient.shape[axis];
      stride *= shape[axis];
    }
    total += source == element ? gradient.at(index) : 0;
  }
  return total;
}

/// How finite differences are taken in one dtype.
struct Precision {
  Number step;
  Number rounding;
  Number tolerance;
};

constexpr Precision kDoublePrecision = {.step = 0x1p-20, .rounding = 1e-14, .tolerance = 1e-4};
constexpr Precision kSinglePrecision = {.step = 0x1p-8, .rounding = 1e-6, .tolerance = 2e-2};

struct Slope {
  Number value;
  Number uncertainty;
};

/// The slope along one element, unless the function has a kink, a jump or no value near it.
std::optional<Slope> measure_slope(const WeightedSum& function, size_t input, Array point,
                                   int64_t element, const Precision& precision) {
  const Number centre = point.at(element);
  const auto value_at = [&](Number offset) {
    point.set(element, centre + offset);
    return function.at(input, point);
  };

  const WeightedSum::Value middle = value_at(0);
  const Number ahead = (value_at(precision.step).sum - middle.sum) / precision.step;
  const Number behind = (middle.sum - value_at(-precision.step).sum) / precision.step;
  const Number slope = (ahead + behind) / 2;
  const Number uncertainty = (precision.tolerance * std::max(std::abs(slope), 0.1L)) +
                             (precision.rounding * middle.magnitude / precision.step);

  // A steep function or a jump shows another slope over a longer step.
  const Number wide = (value_at(2 * precision.step).sum - middle.sum) / (2 * precision.step);
  const bool is_smooth = std::isfinite(slope) && std::abs(ahead - behind) <= uncertainty &&
                         std::abs(wide - ahead) <= uncertainty;
  return is_smooth ? std::optional(Slope{slope, uncertainty}) : std::nullopt;
}

/// The case in float64 if that runs, with elements moved apart so that few are tied.
Case smoothed(const Trial& trial, const std::vector<size_t>& inputs) {
  constexpr Number kJitter = 0x1p-5;

  Random random(0);
  Case single = trial.call;
  for (const size_t index : inputs) {
    Operand& input = single.inputs[index];
    const Array array = Array::of(input);
    input.layout = Layout::dense;
    input.elements.resize(array.count());
    for (int64_t element = 0; element < array.count(); ++element) {
      const Number number = array.at(element);
      input.elements[element] = number == 0 ? 0 : number + (kJitter * random.fraction());
    }
  }

  Case widened = single;
  for (const size_t index : inputs) {
    widened.inputs[index].dtype = DType::float64;
  }
  return run_case(trial.subject, widened).outputs ? widened : single;
}

bool has_nan(const Case& call) {
  return std::ranges::any_of(call.inputs, [](const Operand& input) {
    return std::ranges::any_of(input.elements, [](Number number) { return std::isnan(number); });
  });
}

/// Returns whether any slope could be measured.
bool require_slopes(const Schema& schema, const WeightedSum& function, size_t input,
                    const Array& point, const Array& gradient, const Precision& precision) {
  constexpr int64_t kMostElements = 4;

  bool measured = false;
  Random random(point.count());
  for (int64_t sample = 0; sample < std::min(point.count(), kMostElements); ++sample) {
    const int64_t element = point.count() <= kMostElements ? sample : random.below(point.count());
    const std::optional<Slope> slope = measure_slope(function, input, point, element, precision);
    const Number stated = gradient_at(gradient, point.shape, element);
    if (slope && !(std::abs(stated - slope->value) <= slope->uncertainty)) {
      throw Violation(
          "slopes",
          fmt::format("the gradient of {}{} is {:.5g}, but finite differences give {:.5g}",
                      input_name(schema, input), point.place_text(element),
                      static_cast<double>(stated), static_cast<double>(slope->value)));
    }
    measured |= slope.has_value();
  }
  return measured;
}

}  // namespace

bool check_gradient_shapes(const Trial& trial) {
  const Schema& schema = trial.subject.schema;
  const std::vector<size_t> inputs = differentiable_inputs(trial);
  const std::optional<Arrays> gradients =
      inputs.empty() ? std::nullopt : WeightedSum(trial.subject, trial.call).gradients(inputs);
  if (!gradients) {
    return false;
  }

  for (const size_t input : inputs) {
    const Array& gradient = gradients->at(input);
    const Shape shape = trial.call.inputs[input].shape;
    const bool is_broadcast =
        schema.elementwise && gradient.shape == trial.outcome.outputs->front().shape;
    if (gradient && gradient.shape != shape && !is_broadcast) {
      throw Violation("gradient", fmt::format("the gradient of {} has shape {} instead of {}",
                                              input_name(schema, input), to_string(gradient.shape),
                                              to_string(shape)));
    }
  }
  return true;
}

bool check_gradient_values(const Trial& trial) {
  constexpr int64_t kMostElements = 400;

  const std::vector<size_t> inputs = differentiable_inputs(trial);
  const auto is_large = [](const Array& output) { return output.count() > kMostElements; };
  if (inputs.empty() || trial.call.count() > kMostElements || trial.call.is_extreme() ||
      has_nan(trial.call) || trial.subject.schema.side_effects ||
      std::ranges::any_of(*trial.outcome.outputs, is_large)) {
    return false;
  }

  const Case call = smoothed(trial, inputs);
  if (!run_case(trial.subject, call).outputs) {
    return false;
  }
  const WeightedSum function(trial.subject, call);
  std::vector<DType> dtypes = {call.inputs[inputs.front()].dtype};
  for (const Tensor& output : function.outputs()) {
    dtypes.push_back(output.dtype());
  }
  const std::optional<Arrays> gradients = function.gradients(inputs);
  const auto is_half = [](DType dtype) { return sdk::kHalves.contains(dtype); };
  if (!gradients || std::ranges::any_of(dtypes, is_half)) {
    return false;
  }

  const bool is_single = std::ranges::count(dtypes, DType::float32) > 0;
  bool measured = false;
  for (const size_t input : inputs) {
    measured |=
        !is_half(call.inputs[input].dtype) &&
        require_slopes(trial.subject.schema, function, input, Array::of(call.inputs[input]),
                       gradients->at(input), is_single ? kSinglePrecision : kDoublePrecision);
  }
  return measured;
}

}  // namespace tenon::opctl::check
