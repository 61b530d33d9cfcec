#include "foreign/recurrent_activations.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

struct NamedActivation {
  std::string_view name;

  /// It takes alpha if this is 1, and beta as well if it is 2.
  int parameters;
  RecurrentActivation defaults;
};

Value where_above(const Builder& builder, Value x, double threshold, Value otherwise) {
  const Value is_above = builder.call("greater", {x, builder.scalar(threshold, x.dtype())});
  return builder.call("where", {is_above, x, otherwise});
}

constexpr auto kNamedActivations = std::to_array<NamedActivation>({
    {"relu",
     0,
     {[](const Builder& on, Value x, double, double) { return on.call("relu", {x}); }, 0, 0}},
    {"tanh",
     0,
     {[](const Builder& on, Value x, double, double) { return on.call("tanh", {x}); }, 0, 0}},
    {"sigmoid",
     0,
     {[](const Builder& on, Value x, double, double) { return on.call("sigmoid", {x}); }, 0, 0}},
    {"affine",
     2,
     {[](const Builder&, Value x, double alpha, double beta) { return (alpha * x) + beta; }, 1, 0}},
    {"leakyrelu",
     1,
     {[](const Builder& on, Value x, double alpha, double) {
        return where_above(on, x, 0, alpha * x);
      },
      0.01, 0}},
    {"thresholdedrelu",
     1,
     {[](const Builder& on, Value x, double alpha, double) {
        return where_above(on, x, alpha, on.scalar(0, x.dtype()));
      },
      1, 0}},
    {"scaledtanh",
     2,
     {[](const Builder& on, Value x, double alpha, double beta) {
        return alpha * on.call("tanh", {beta * x});
      },
      1, 1}},
    {"hardsigmoid",
     2,
     {[](const Builder& on, Value x, double alpha, double beta) {
        return on.call("clip",
                       {(alpha * x) + beta, on.scalar(0, x.dtype()), on.scalar(1, x.dtype())});
      },
      0.2, 0.5}},
    {"elu",
     1,
     {[](const Builder& on, Value x, double alpha, double) {
        return where_above(on, x, 0, alpha * (on.call("exp", {x}) - 1));
      },
      1, 0}},
    {"softsign",
     0,
     {[](const Builder& on, Value x, double, double) { return x / (1 + on.call("abs", {x})); }, 0,
      0}},
    {"softplus",
     0,
     {[](const Builder& on, Value x, double, double) {
        return on.call("relu", {x}) + on.call("log", {1 + on.call("exp", {-on.call("abs", {x})})});
      },
      0, 0}},
});

void take_parameter(Floats& rest, double& parameter) {
  if (!rest.empty()) {
    parameter = rest.front();
    rest = rest.subspan(1);
  }
}

}  // namespace

std::vector<RecurrentActivation> recurrent_activations(std::string_view names, Floats alphas,
                                                       Floats betas) {
  std::vector<RecurrentActivation> activations;
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    const auto* found =
        std::ranges::find_if(kNamedActivations, [name](const NamedActivation& known) {
          return std::ranges::equal(name, known.name, {},
                                    [](unsigned char letter) { return std::tolower(letter); });
        });
    require(found != kNamedActivations.end(), "there is no activation '", name, "'");

    RecurrentActivation& activation = activations.emplace_back(found->defaults);
    if (found->parameters >= 1) {
      take_parameter(alphas, activation.alpha);
    }
    if (found->parameters == 2) {
      take_parameter(betas, activation.beta);
    }
  }
  return activations;
}

}  // namespace tenon::onnx_format
