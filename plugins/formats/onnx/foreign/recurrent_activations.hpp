#pragma once

#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {

/// An activation function of a recurrent layer, with its parameters.
struct RecurrentActivation {
  sdk::Value (*function)(const sdk::Builder& builder, sdk::Value x, double alpha, double beta);
  double alpha;
  double beta;
};

/// Reads ONNX's names, separated by spaces. Each function takes the next alpha and beta if it has
/// such a parameter, and its default once they run out.
std::vector<RecurrentActivation> recurrent_activations(std::string_view names, sdk::Floats alphas,
                                                       sdk::Floats betas);

}  // namespace tenon::onnx_format
