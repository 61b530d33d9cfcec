#pragma once

#include <tenon/train.hpp>

namespace example {

/// The score of each direction for each image. It declares its parameters on first use.
tenon::Tensor network(const tenon::Parameters& parameters, const tenon::Tensor& images);

/// Takes images, labels and a learning rate, updates "network.*" by descent with the momentum in
/// "velocity.*", and gives the loss and accuracy. If `distributed`, they are means over processes.
tenon::Model training_step(const tenon::Parameters& state, bool distributed);

}  // namespace example
