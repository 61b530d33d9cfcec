#include "sliding.hpp"

namespace tenon::test {
namespace {

int64_t entry(const Sizes& list, size_t index, int64_t if_empty) {
  return list.empty() ? if_empty : list[index];
}

Sizes coordinates(int64_t number, const Sizes& sizes) {
  Sizes result = sizes;
  for (size_t axis = sizes.size(); axis-- > 0; number /= sizes[axis]) {
    result[axis] = number % sizes[axis];
  }
  return result;
}

}  // namespace

Sizes Sliding::output() const {
  Sizes counts(input.size());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t end = input[axis] + entry(pads, input.size() + axis, 0);
    int64_t last_tap = ((kernel[axis] - 1) * entry(dilations, axis, 1)) - entry(pads, axis, 0);
    for (; last_tap < end; last_tap += entry(strides, axis, 1)) {
      ++counts[axis];
    }
  }
  return counts;
}

std::vector<Link> Sliding::links() const {
  const Sizes counts = output();
  std::vector<Link> found;
  for (int64_t pixel = 0; pixel < Shape(counts).count(); ++pixel) {
    const Sizes window = coordinates(pixel, counts);
    for (int64_t tap = 0; tap < Shape(kernel).count(); ++tap) {
      const Sizes offset = coordinates(tap, kernel);
      int64_t source = 0;
      bool inside = true;
      for (size_t axis = 0; axis < input.size(); ++axis) {
        const int64_t place = (window[axis] * entry(strides, axis, 1)) - entry(pads, axis, 0) +
                              (offset[axis] * entry(dilations, axis, 1));
        inside = inside && place >= 0 && place < input[axis];
        source = (source * input[axis]) + place;
      }
      if (inside) {
        found.push_back({.output = pixel, .tap = tap, .input = source});
      }
    }
  }
  return found;
}

Attributes Sliding::attributes(Attributes more) const {
  return with(std::move(more), {{"strides", strides}, {"pads", pads}, {"dilations", dilations}});
}

ConvReference::ConvReference(const Sliding& sliding, int64_t batch, int64_t channels,
                             int64_t filters, int64_t groups, DType dtype)
    : attributes(sliding.attributes({{"groups", groups}})),
      x(noise(batch_shape(batch, channels, sliding.input), 1, dtype)),
      weight(noise(batch_shape(filters, channels / groups, sliding.kernel), 2, dtype)),
      upstream(noise(batch_shape(batch, filters, sliding.output()), 3, dtype)) {
  const std::vector<double> xs = x.to_doubles();
  const std::vector<double> weights = weight.to_doubles();
  const std::vector<double> upstreams = upstream.to_doubles();
  std::vector<double> ys(upstreams.size());
  std::vector<double> x_sums(xs.size());
  std::vector<double> weight_sums(weights.size());

  const std::vector<Link> links = sliding.links();
  const int64_t inputs = Shape(sliding.input).count();
  const int64_t outputs = Shape(sliding.output()).count();
  const int64_t taps = Shape(sliding.kernel).count();
  const int64_t depth = channels / groups;
  for (int64_t plane = 0; plane < batch * filters * depth; ++plane) {
    const int64_t image = plane / depth / filters;
    const int64_t filter = plane / depth % filters;
    const int64_t channel = (filter / (filters / groups) * depth) + (plane % depth);
    for (const Link& link : links) {
      const int64_t from = (((image * channels) + channel) * inputs) + link.input;
      const int64_t by = (plane % (filters * depth) * taps) + link.tap;
      const int64_t to = (plane / depth * outputs) + link.output;
      ys[to] += xs[from] * weights[by];
      x_sums[from] += upstreams[to] * weights[by];
      weight_sums[by] += upstreams[to] * xs[from];
    }
  }

  y = tensor(dtype, upstream.shape(), ys);
  x_gradient = tensor(dtype, x.shape(), x_sums);
  weight_gradient = tensor(dtype, weight.shape(), weight_sums);
}

Shape batch_shape(int64_t first, int64_t second, Sizes rest) {
  rest.insert(rest.begin(), {first, second});
  return rest;
}

Tensor channels_last(const Tensor& batch) {
  Sizes axes = {0};
  for (int64_t axis = 2; axis < batch.rank(); ++axis) {
    axes.push_back(axis);
  }
  axes.push_back(1);
  return apply_op("transpose", {batch}, {{"axes", axes}});
}

Attributes with(Attributes attributes, const Attributes& more) {
  attributes.insert(attributes.end(), more.begin(), more.end());
  return attributes;
}

Tensor apply_op(const char* op, const Tensors& inputs, const Attributes& attributes) {
  return inputs[0].device().runtime().call(op, inputs, attributes);
}

}  // namespace tenon::test
