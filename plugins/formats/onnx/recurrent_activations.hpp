/// The activations of recurrent layers, by ONNX's names and Tenon's.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

namespace tenon::onnx_format {

struct RecurrentActivation {
  std::string_view onnx_name;
  std::string_view name;

  /// It takes an entry of ONNX's list of alphas if this is 1, and one of the betas too if it is 2.
  int parameter_count = 0;
  double alpha = 0;
  double beta = 0;
};

/// Each with its default parameters.
inline constexpr auto kRecurrentActivations = std::to_array<RecurrentActivation>({
    {"Affine", "affine", 2, 1, 0},
    {"Elu", "elu", 1, 1},
    {"HardSigmoid", "hard_sigmoid", 2, 0.2, 0.5},
    {"LeakyRelu", "leaky_relu", 1, 0.01},
    {"Relu", "relu"},
    {"ScaledTanh", "scaled_tanh", 2, 1, 1},
    {"Sigmoid", "sigmoid"},
    {"Softplus", "softplus"},
    {"Softsign", "softsign"},
    {"Tanh", "tanh"},
    {"ThresholdedRelu", "thresholded_relu", 1, 1},
});

/// The words of a list that spaces part.
inline std::vector<std::string_view> words_of(std::string_view list) {
  std::vector<std::string_view> words;
  while (!list.empty()) {
    words.push_back(list.substr(0, list.find(' ')));
    list.remove_prefix(std::min(list.size(), words.back().size() + 1));
  }
  return words;
}

}  // namespace tenon::onnx_format
