#include "opctl/check/rewrites/layers.hpp"

#include <array>
#include <string>

#include "opctl/check/filling.hpp"

namespace tenon::opctl::check {
namespace {

/// What the layers start from. The elements of the floats are chosen later.
constexpr const char* kLeaves =
    "x=input(resize([0.], (2, 3, 4))), other=input(resize([0.], (2, 3, 4))),"
    "scale=constant(resize([0.], (4,))), bias=constant(resize([0.], (4,))),"
    "weight=constant(resize([0.], (4, 4))), gate=constant(resize([0.], (4, 4))),"
    "image=input(resize([0.], (1, 4, 5, 5))), filters=constant(resize([0.], (4, 4, 3, 3))),"
    "query=input(resize([0.], (1, 4, 3, 4))), mask=input(resize([0.], (3, 3))),"
    "key=input(resize([0.], (1, 2, 1, 3, 4))), value=input(resize([0.], (1, 2, 1, 3, 4))),"
    "bytes=input(resize(uint8([3, 200, 17, 90, 141]), (3, 4))), zero=constant(uint8(100)),"
    "steps=constant(resize(int8([5, -70, 33, 101, -8]), (4, 4))), centre=constant(int8(0))";

/// The parts that several layers share.
constexpr const char* kParts =
    "centred=subtract(x, mean(x, [-1], keepdims=true)),"
    "root_mean_square=sqrt(add(mean(power(x, 2.), [-1], keepdims=true), 0.000001)),"
    "mean_square=add(mean(multiply(x, x), [-1], keepdims=true), 0.000001),"
    "shifted=exp(subtract(x, max(x, [-1], keepdims=true))),"
    "keys=reshape(broadcast_to(key, [1, 2, 2, 3, 4]), [1, 4, 3, 4]),"
    "values=reshape(broadcast_to(value, [1, 2, 2, 3, 4]), [1, 4, 3, 4]),"
    "scores=matmul(query, transpose(keys, axes=[0, 1, 3, 2])), features=conv(image, filters),"
    "product=matmul(dequantize(bytes, 0.03125, zero), dequantize(steps, 0.015625, centre))";

constexpr std::array kLayers = {
    // Activations.
    "multiply(multiply(x, add(erf(divide(x, 1.4142135)), 1.)), 0.5)",
    "multiply(multiply(0.5, x), add(1., erf(multiply(x, 0.70710678))))",
    "multiply(x, multiply(add(erf(divide(x, 1.4142135)), 1.), 0.5))",
    "divide(multiply(x, add(1., erf(divide(x, 1.4142135)))), 2.)",
    R"(multiply(multiply(x, 0.5),
       add(tanh(multiply(add(x, multiply(power(x, 3.), 0.044715)), 0.79788456)), 1.)))",
    R"(multiply(multiply(0.5, x), add(1.,
       tanh(multiply(0.79788456, add(x, multiply(0.044715, multiply(multiply(x, x), x))))))))",
    "multiply(x, sigmoid(multiply(x, 1.702)))",
    "divide(x, add(1., exp(negative(x))))",
    "divide(1., add(exp(negative(x)), 1.))",
    "divide(multiply(x, clip(add(x, 3.), 0., 6.)), 6.)",
    "multiply(x, tanh(softplus(x)))",
    "multiply(x, tanh(log(add(exp(x), 1.))))",
    "maximum(x, multiply(x, 0.1))",
    "minimum(maximum(x, 0.), 6.)",
    "multiply(tanh(divide(x, 30.)), 30.)",
    "multiply(clip(x, -8., constant(inf)), sigmoid(x))",
    "multiply(multiply(x, sigmoid(x)), other)",

    // Norms.
    R"(add(multiply(divide(centred,
       sqrt(add(mean(power(centred, 2.), [-1], keepdims=true), 0.00001))), scale), bias))",
    R"(add(multiply(divide(centred, sqrt(add(mean(multiply(centred, centred), [-1], keepdims=true),
       0.00001))), scale), bias))",
    "multiply(divide(x, root_mean_square), scale)",
    "multiply(divide(x, sqrt(mean_square)), scale)",
    "multiply(scale, multiply(x, divide(1., root_mean_square)))",
    "multiply(multiply(x, reciprocal(sqrt(mean_square))), scale)",
    "divide(x, maximum(sqrt(sum(multiply(x, x), [-1], keepdims=true)), 0.000001))",
    "layer_norm(add(x, other), scale, bias)",
    "divide(shifted, sum(shifted, [-1], keepdims=true))",
    "divide(exp(x), sum(exp(x), [-1], keepdims=true))",
    "log(sum(exp(x), [-1], keepdims=true))",

    // Products and attention.
    "add(relu(add(matmul(x, weight), bias)), other)",
    "multiply(gelu(matmul(x, gate)), matmul(x, weight))",
    "matmul(softmax(add(multiply(scores, 0.5), mask)), values)",
    "matmul(softmax(divide(scores, 2.)), values)",
    "attention(query, keys, values)",
    "masked_attention(query, keys, values)",
    R"(add(multiply(x, scale), multiply(concat(negative(slice(x, [2], [4], [-1])),
       slice(x, [0], [2], [-1]), axis=-1), bias)))",
    "reshape(transpose(reshape(query, [4, 3, 4]), axes=[0, 2, 1]), [1, 4, 4, 3])",

    // Convolutions.
    "conv(pad(image, [0, 0, 1, 1, 0, 0, 1, 1]), filters)",
    "where(greater(features, 0.), features, multiply(features, 0.1))",
    "relu(divide(subtract(features, 0.5), 2.))",

    // Quantised values.
    "quantize(dequantize(bytes, 0.25, zero), 0.25, zero)",
    "matmul(x, dequantize(steps, 0.015625, centre))",
    "quantize(add(product, bias), 0.25, zero)",
    "quantize(relu(product), 0.25, zero)",
    "multiply(cast(quantized_matmul(bytes, steps), dtype=float32), scale)",
};

}  // namespace

std::vector<Network> written_out_layers(const Runtime& runtime, Random& random) {
  std::vector<Network> networks;
  for (const char* layer : kLayers) {
    try {
      const std::string text = std::string(kLeaves) + "," + kParts + ", y=" + layer + ", y";
      networks.push_back(Network::parse(runtime, text));
    } catch (const Error&) {
      continue;
    }

    for (Network::Node& node : networks.back().nodes) {
      if (node.is_leaf() && node.operand.rank() > 0) {
        fill_floats(node.operand, Floats::coarse, false, random);
      }
    }
  }
  return networks;
}

}  // namespace tenon::opctl::check
