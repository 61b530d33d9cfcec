#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "opctl/check/attributes.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/judge.hpp"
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

  /// What the hook gives for each input.
  [[nodiscard]] Outcome gradients(const std::vector<size_t>& inputs) const {
    std::vector<Tensor> upstream;
    upstream.reserve(weights_.size());
    for (const Array& weights : weights_) {
      upstream.push_back(weights.tensor(subject_.home));
    }
    std::vector<bool> wanted(record_.inputs.size());
    for (const size_t input : inputs) {
      wanted[input] = true;
    }

    return outcome_of([&] { return subject_.op.gradient(record_, upstream, wanted); });
  }

  /// Whether the hook's calls are valid for these shapes, as far as that shows without elements.
  [[nodiscard]] bool has_valid_calls() const {
    GraphBuilder builder(subject_.runtime);
    int count = 0;
    const auto stand_in = [&](const Tensor& tensor) {
      return builder.input(std::to_string(count++), tensor.dtype(), tensor.shape());
    };

    Operator::Record record = record_;
    std::vector<bool> wanted;
    for (Tensor& input : record.inputs) {
      const bool is_data = input && !slot_of(subject_.schema, wanted.size()).contents;
      wanted.push_back(is_data && is_float(input.dtype()));
      input = is_data ? stand_in(input) : input;
    }
    std::ranges::transform(record.outputs, record.outputs.begin(), stand_in);
    std::vector<Tensor> upstream;
    upstream.reserve(record_.outputs.size());
    for (const Tensor& output : record_.outputs) {
      upstream.push_back(is_float(output.dtype()) ? stand_in(output) : Tensor());
    }

    try {
      return subject_.op.gradient(record, upstream, wanted).size() == wanted.size();
    } catch (const Error& error) {
      return error.code() == ErrorCode::unsupported;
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

/// The gradients of a case, if it and they can be computed.
std::optional<Arrays> gradients_of(const Subject& subject, const Case& call,
                                   const std::vector<size_t>& inputs) {
  try {
    return WeightedSum(subject, call).gradients(inputs).outputs;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Whether a gradient may fail like this: it declines the call, or has no value at these elements.
bool is_fair_refusal(const Trial& trial, const WeightedSum& function, const Error& error,
                     const std::vector<size_t>& inputs) {
  const Subject& subject = trial.subject;
  if (error.code() != ErrorCode::invalid_input) {
    return error.code() == ErrorCode::out_of_memory ||
           (error.code() == ErrorCode::unsupported && !is_missing_operator(error));
  }
  if (!function.has_valid_calls()) {
    return false;
  }

  // Another author's operator may as well have been given the wrong indices.
  Random random(0);
  Case other = trial.call;
  fill_floats(subject.schema, other, Floats::fractions, random);
  const std::optional<Operator> rejecter = subject.runtime.find_op(error.op());
  return !rejecter || rejecter->schema().plugin == subject.schema.plugin ||
         gradients_of(subject, other, inputs).has_value();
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

bool check_gradient_shapes(Trial& trial) {
  const Schema& schema = trial.subject.schema;
  const std::vector<size_t> inputs = differentiable_inputs(trial);
  if (inputs.empty()) {
    return false;
  }

  const WeightedSum function(trial.subject, trial.call);
  const Outcome outcome = function.gradients(inputs);
  if (outcome.error && is_fair_refusal(trial, function, *outcome.error, inputs)) {
    return false;
  }
  if (outcome.error) {
    throw Violation("gradient", "the gradient fails: " + outcome.error->cause());
  }

  for (const size_t input : inputs) {
    const Array& gradient = outcome.outputs->at(input);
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

bool check_gradient_races(Trial& trial) {
  const Subject& subject = trial.subject;
  const std::vector<size_t> inputs = differentiable_inputs(trial);
  if (inputs.empty() || !trial.is_raced) {
    return false;
  }

  const WeightedSum function(subject, trial.call);
  uint64_t seed = 0;
  const auto shared = [&](Sharing sharing) {
    Loops loops(sharing, ++seed);
    const Watcher::Steering steering(*subject.watcher, &loops);
    Outcome outcome = function.gradients(inputs);
    outcome.has_split = loops.have_split();
    return outcome;
  };
  const Outcome backward = shared(Sharing::backward);
  const Outcome plain = backward.has_split ? function.gradients(inputs) : Outcome();
  if (!plain.outputs) {
    return false;
  }

  std::vector<std::string> names;
  while (names.size() < plain.outputs->size()) {
    names.push_back("the gradient of " + input_name(subject.schema, names.size()));
  }
  const Contestant expected{*plain.outputs, [&](Nudge& nudge) {
                              return gradients_of(subject, nudge.moved(subject.schema, trial.call),
                                                  inputs);
                            }};
  const auto require_same = [&](const Outcome& other) {
    const std::optional<std::string> difference =
        other.error ? "the gradient fails: " + other.error->cause()
                    : judge(evidence_of(subject.schema, trial.call, Kinship::same_formula), names,
                            {*other.outputs}, expected)
                          .difference;
    if (difference) {
      throw Violation("races", "on several threads, " + *difference);
    }
  };

  require_same(backward);
  for (const Sharing sharing : racing_ways(trial)) {
    require_same(shared(sharing));
  }
  return true;
}

bool check_gradient_values(Trial& trial) {
  constexpr int64_t kMostElements = 400;

  // Beside a larger number, a step is lost in rounding.
  constexpr Number kLargestElement = 16;
  const auto is_unfit = [](const Operand& input) {
    return is_float(input.dtype) && std::ranges::any_of(input.elements, [](Number number) {
             return !(std::abs(number) <= kLargestElement);
           });
  };

  const std::vector<size_t> inputs = differentiable_inputs(trial);
  const auto is_large = [](const Array& output) { return output.count() > kMostElements; };
  if (inputs.empty() || trial.call.count() > kMostElements || trial.call.is_extreme() ||
      std::ranges::any_of(trial.call.inputs, is_unfit) || trial.subject.schema.side_effects ||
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
  const std::optional<Arrays> gradients = function.gradients(inputs).outputs;
  const auto is_half = [](DType dtype) { return sdk::kHalves.contains(dtype); };
  if (!gradients || std::ranges::any_of(dtypes, is_half)) {
    return false;
  }

  const bool is_single = std::ranges::count(dtypes, DType::float32) > 0;
  bool measured = false;
  for (const size_t input : inputs) {
    // A gradient must be the same when it alone is wanted.
    const bool is_alone = inputs.size() > 1 && trial.call.count() % 2 == 0;
    const std::optional<Arrays> stated = is_alone ? function.gradients({input}).outputs : gradients;
    measured |= stated && !is_half(call.inputs[input].dtype) &&
                require_slopes(trial.subject.schema, function, input, Array::of(call.inputs[input]),
                               stated->at(input), is_single ? kSinglePrecision : kDoublePrecision);
  }
  return measured;
}

}  // namespace tenon::opctl::check
