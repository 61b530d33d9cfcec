#include "activation.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

namespace tenon::nn {

using namespace sdk;

namespace {

constexpr size_t kNumbersPerStep = 3;

Value call_step(const Step& step, Value x, Value& kept) {
  using enum Step::Kind;
  const Builder builder = x.owner();
  const auto number = [&](float value) { return builder.scalar(value, x.dtype()); };
  switch (step.kind) {
    case add:
      return x + step.first;
    case multiply:
      return x * step.first;
    case divide:
      return x / step.first;
    case clip:
      return builder.call("clip", {x, number(step.first), number(step.second)});
    case sigmoid:
      return builder.call("sigmoid", {x});
    case swish:
      return x * builder.call("sigmoid", {x});
    case tanh:
      return builder.call("tanh", {x});
    case gelu:
      return builder.call("gelu", {x}, {{"strict", step.first != 0}});
    case keep:
      return kept = x;
    case swap:
      return std::exchange(kept, x);
    case times_kept:
      return x * kept;
    case rectify:
      return builder.call("where", {builder.call("greater", {kept, number(0)}), kept, x});
  }
  return x;
}

}  // namespace

Activation activation_of(const Attributes& call, const char* name) {
  const auto is_it = [&](const TenonAttribute* one) { return std::string_view(one->name) == name; };
  if (std::ranges::none_of(call.raw_attributes(), is_it)) {
    return {};
  }

  const auto numbers = call.attr<Floats>(name);
  require(numbers.size() % kNumbersPerStep == 0, "'", name, "' must have three numbers a step");
  require(std::ranges::none_of(numbers, [](double number) { return std::isnan(number); }), "'",
          name, "' must not hold a NaN");

  Activation steps;
  for (size_t start = 0; start < numbers.size(); start += kNumbersPerStep) {
    const double kind = numbers[start];
    require(kind >= 0 && kind <= static_cast<int>(Step::Kind::rectify) && kind == std::floor(kind),
            "'", name, "' has a step of no known kind");
    steps.push_back({.kind = static_cast<Step::Kind>(static_cast<int>(kind)),
                     .first = static_cast<float>(numbers[start + 1]),
                     .second = static_cast<float>(numbers[start + 2])});
  }

  const auto first_with_kept =
      std::ranges::find_if(steps, [](const Step& step) { return step.kind >= Step::Kind::keep; });
  require(first_with_kept == steps.end() || first_with_kept->kind == Step::Kind::keep, "'", name,
          "' uses a kept value before it keeps one");
  return steps;
}

Argument activation_argument(std::span<const Step> steps, const char* name) {
  std::vector<double> numbers;
  for (const Step& step : steps) {
    numbers.push_back(static_cast<int>(step.kind));
    numbers.push_back(step.first);
    numbers.push_back(step.second);
  }
  return {name, Floats(numbers)};
}

Value call_steps(std::span<const Step> steps, Value x) {
  Value kept;
  for (const Step& step : steps) {
    x = call_step(step, x, kept);
  }
  return x;
}

std::optional<Node> conv_before(const RewriteContext& ctx, Value value) {
  const std::optional<Node> node = value.is_constant() ? std::nullopt : ctx.producer(value);
  return node && (node->op() == "conv" || node->op() == "activated_conv") ? node : std::nullopt;
}

}  // namespace tenon::nn
