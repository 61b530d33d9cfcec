#include "network.hpp"

#include <tenon/ops.hpp>

#include "stripes.hpp"

namespace example {

using namespace tenon;

namespace {

/// Sizes written "?" are inferred from the data.
Tensor convolution_block(const Parameters& layer, const Tensor& x, int64_t filters) {
  const Tensor weight = layer.get("weight", {filters, "?", 3, 3}).value();
  const Tensor bias = layer.get("bias", filters).value();
  const Tensor features = ops::relu(ops::conv(x, weight, {.bias = bias, .pads = {1, 1, 1, 1}}));
  return ops::max_pool(features, {2, 2}, {.strides = {2, 2}});
}

Tensor dense(const Parameters& layer, const Tensor& x, int64_t units) {
  const ParameterOptions small{.initializer = initializers::fan_in(0.01)};
  const Tensor weight = layer.get("weight", {"?", units}, small).value();
  return ops::linear(x, weight, {.bias = layer.get("bias", units).value()});
}

Tensor cross_entropy(const Tensor& scores, const Tensor& labels) {
  const Tensor chosen = ops::expand_dims(labels, 1);
  return -ops::mean(ops::take_along_axis(ops::log_softmax(scores), chosen, {.axis = 1}));
}

}  // namespace

Tensor network(const Parameters& parameters, const Tensor& images) {
  Tensor x = convolution_block(parameters.scope("block1"), images, 16);
  x = convolution_block(parameters.scope("block2"), x, 32);
  return dense(parameters.scope("head"), ops::reshape(x, {images.shape()[0], -1}), kDirections);
}

Model training_step(const Parameters& state, bool distributed) {
  const auto averaged = [=](const Tensor& own) {
    const Runtime runtime = own.device().runtime();
    return distributed ? runtime.call("collective.all_reduce", {own}, {{"mean", true}}) : own;
  };

  return [=](const std::vector<Tensor>& inputs) {
    const Tensor& labels = inputs[1];
    const Parameters weights = state.scope("network");

    Tensor scores;
    Tensor loss;
    {
      const Recording recording;
      scores = network(weights, inputs[0]);
      loss = cross_entropy(scores, labels);
    }
    backward(loss);

    for (const Parameter& weight : weights.all()) {
      const Parameter velocity =
          state.scope("velocity")
              .get(weight.name(), weight.shape(),
                   {.initializer = initializers::constant(0), .request = GradRequest::none});
      const auto [new_weight, new_velocity] =
          ops::sgd_update(weight.value(), averaged(weight.grad()), velocity.value(), inputs[2]);
      weight.set(new_weight);
      velocity.set(new_velocity);
    }

    const Tensor accuracy = ops::mean(ops::equal(ops::argmax(scores, {.axis = 1}), labels));
    return std::vector{averaged(loss), averaged(accuracy)};
  };
}

}  // namespace example
