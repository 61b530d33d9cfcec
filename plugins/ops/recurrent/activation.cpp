#include "activation.hpp"

#include <algorithm>
#include <array>

namespace tenon::recurrent {

using namespace sdk;

namespace {

Value number_like(Value x, double number) { return x.owner().scalar(number, x.dtype()); }

Value unary(const char* op, Value x) { return x.owner().call(op, {x}); }

Value where_above(Value x, double threshold, Value otherwise) {
  const Value is_above = x.owner().call("greater", {x, number_like(x, threshold)});
  return x.owner().call("where", {is_above, x, otherwise});
}

Value hard_sigmoid(Value x, double alpha, double beta) {
  return x.owner().call("clip", {(alpha * x) + beta, number_like(x, 0), number_like(x, 1)});
}

/// The exponential of what is not negative might overflow, and spoil a gradient.
Value elu(Value x, double alpha, double /*beta*/) {
  const Value below = x.owner().call("minimum", {x, number_like(x, 0)});
  return where_above(x, 0, alpha * unary("expm1", below));
}

struct KnownActivation {
  std::string_view name;
  bool has_parameters;
  Activation::Function function;
};

constexpr auto kKnownActivations = std::to_array<KnownActivation>({
    {"relu", false, [](Value x, double, double) { return unary("relu", x); }},
    {"sigmoid", false, [](Value x, double, double) { return unary("sigmoid", x); }},
    {"softplus", false, [](Value x, double, double) { return unary("softplus", x); }},
    {"softsign", false, [](Value x, double, double) { return x / (1 + unary("abs", x)); }},
    {"tanh", false, [](Value x, double, double) { return unary("tanh", x); }},
    {"affine", true, [](Value x, double alpha, double beta) { return (alpha * x) + beta; }},
    {"elu", true, elu},
    {"hard_sigmoid", true, hard_sigmoid},
    {"leaky_relu", true,
     [](Value x, double alpha, double) { return where_above(x, 0, alpha * x); }},
    {"scaled_tanh", true,
     [](Value x, double alpha, double beta) { return alpha * unary("tanh", beta * x); }},
    {"thresholded_relu", true,
     [](Value x, double alpha, double) { return where_above(x, alpha, number_like(x, 0)); }},
});

}  // namespace

std::vector<Activation> activations_of(const Attributes& call) {
  const auto alphas = call.attr<Floats>("alphas");
  const auto betas = call.attr<Floats>("betas");

  std::vector<Activation> activations;
  for (auto names = call.attr<std::string_view>("activations"); !names.empty();) {
    const std::string_view name = names.substr(0, names.find(' '));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    const auto* known = std::ranges::find(kKnownActivations, name, &KnownActivation::name);
    require(known != kKnownActivations.end(), "there is no activation '", name, "'");

    const size_t index = activations.size();
    require(!known->has_parameters || index < alphas.size(), "the activation '", name,
            "' needs an entry in 'alphas'");
    activations.push_back({.name = known->name,
                           .function = known->function,
                           .alpha = index < alphas.size() ? alphas[index] : 0,
                           .beta = index < betas.size() ? betas[index] : 0});
  }

  for (const Floats list : {alphas, betas}) {
    require(list.empty() || list.size() == activations.size(),
            "'alphas' and 'betas' must be empty, or have an entry for each activation");
  }
  return activations;
}

}  // namespace tenon::recurrent
