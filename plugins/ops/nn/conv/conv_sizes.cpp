#include <cmath>

#include "conv.hpp"

namespace tenon::nn {

using namespace sdk;

Convolution::Convolution(const Attributes& call, Ints x, Ints weight, Ints y)
    : window(call, x, y, weight.subspan(2)),
      batch(x[0]),
      channels(x[channel_axis(call, std::ssize(x))]),
      filters(weight[0]),
      groups(call.attr<int64_t>("groups")),
      channels_last(call.attr<bool>("channels_last")) {}

bool is_clipped(const Attributes& conv) {
  return conv.attr<double>("low") != -INFINITY || conv.attr<double>("high") != INFINITY;
}

}  // namespace tenon::nn
