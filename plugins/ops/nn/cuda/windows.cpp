#include "windows.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::nn {
namespace {

sdk::Extents images_shape(const Windows& windows, int64_t count, int64_t channels,
                          int64_t WindowAxis::* size) {
  sdk::Extents shape{count, channels};
  for (const WindowAxis& axis : windows.axes()) {
    shape.push_back(axis.*size);
  }
  return shape;
}

bool needs_wide_indices(const Windows& windows) {
  // This leaves room to add two positions, or a grid's stride to an offset.
  constexpr double kMost = 1 << 29;

  const auto is_long = [](const WindowAxis& axis) {
    const auto real = [](int64_t number) { return std::abs(static_cast<double>(number)); };
    return std::max({real(axis.input) + real(axis.before) + real(axis.after),
                     real(axis.size) * real(axis.dilation),
                     real(axis.output + 1) * real(axis.stride)}) > kMost;
  };
  const auto is_large = [](const sdk::Extents& shape) {
    double count = 1;
    for (const int64_t size : shape) {
      count *= static_cast<double>(std::max<int64_t>(size, 1));
    }
    return count > kMost;
  };
  return std::ranges::any_of(windows.axes(), is_long) || is_large(windows.input_shape()) ||
         is_large(windows.output_shape()) || is_large(windows.weight_shape());
}

}  // namespace

Windows::Windows(const sdk::Attributes& call, sdk::Ints x, sdk::Ints y, sdk::Ints sizes,
                 int64_t group_count)
    : batch(x[0]),
      channels(x[channel_axis(call, std::ssize(x))]),
      filters(y[channel_axis(call, std::ssize(y))]),
      groups(group_count),
      rank(std::ssize(sizes)),
      channels_last(call.attr<bool>("channels_last")) {
  std::ranges::copy(Window(call, x, y, sizes).axes, slides.begin());
  is_wide = needs_wide_indices(*this);
}

sdk::Extents Windows::input_shape() const {
  return images_shape(*this, batch, channels, &WindowAxis::input);
}

sdk::Extents Windows::output_shape() const {
  return images_shape(*this, batch, filters, &WindowAxis::output);
}

sdk::Extents Windows::weight_shape() const {
  return images_shape(*this, filters, channels / groups, &WindowAxis::size);
}

sdk::Extents Windows::strides_of(const sdk::Extents& shape) const {
  sdk::Extents strides = sdk::dense_strides(shape);
  if (channels_last) {
    strides[1] = 1;
    for (int64_t axis = 2; axis < shape.size(); ++axis) {
      strides[axis] *= shape[1];
    }
  }
  return strides;
}

void append_text(std::string& text, const Windows& windows) {
  text += sdk::to_text("Windows<", windows.is_wide ? "int64_t," : "int,", windows.rank,
                       windows.channels_last ? ",true>" : ",false>");
}

}  // namespace tenon::nn
