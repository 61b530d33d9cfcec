/// The functions that a layer's gates may apply.
#pragma once

#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::recurrent {

struct Activation {
  using Function = sdk::Value (*)(sdk::Value x, double alpha, double beta);

  sdk::Value operator()(sdk::Value x) const { return function(x, alpha, beta); }

  std::string_view name;
  Function function;
  double alpha = 0;
  double beta = 0;
};

/// Those that the attribute `activations` names, each with its entry of `alphas` and `betas`.
std::vector<Activation> activations_of(const sdk::Attributes& call);

}  // namespace tenon::recurrent
