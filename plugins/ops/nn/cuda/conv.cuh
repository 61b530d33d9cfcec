// Convolution and its gradients by their definitions, for what the libraries do not take.
// The weight has its channels where the images have theirs.

template <typename T, typename Shape>
__global__ void convolve(const T* x, const T* weight, T* y, Shape windows) {
  using Index = typename Shape::Index;
  const auto inputs = windows.inputs();
  const auto outputs = windows.outputs();
  const auto weights = windows.weights();
  const Index group_filters = windows.filters / windows.groups;

  for (Index at = grid_start<Index>(); at < outputs.elements(); at += grid_stride<Index>()) {
    const auto element = outputs.locate(at);
    const Index first_channel = element.channel / group_filters * weights.channels;

    Widened<T> sum = 0;
    windows.for_each_tap(element.place, [&](Index pixel, Index tap) {
      for (Index channel = 0; channel < weights.channels; ++channel) {
        sum += x[inputs.offset(element.image, first_channel + channel, pixel)] *
               weight[weights.offset(element.channel, channel, tap)];
      }
    });
    y[at] = T(sum);
  }
}

template <typename T, typename Shape>
__global__ void input_gradient(const T* upstream, const T* weight, T* gradient, Shape windows) {
  using Index = typename Shape::Index;
  const auto inputs = windows.inputs();
  const auto outputs = windows.outputs();
  const auto weights = windows.weights();
  const Index group_filters = windows.filters / windows.groups;

  for (Index at = grid_start<Index>(); at < inputs.elements(); at += grid_stride<Index>()) {
    const auto element = inputs.locate(at);
    const Index first_filter = element.channel / weights.channels * group_filters;
    const Index channel = element.channel % weights.channels;

    Widened<T> sum = 0;
    windows.for_each_cover(element.place, [&](Index pixel, Index tap) {
      for (Index filter = first_filter; filter < first_filter + group_filters; ++filter) {
        sum += upstream[outputs.offset(element.image, filter, pixel)] *
               weight[weights.offset(filter, channel, tap)];
      }
    });
    gradient[at] = T(sum);
  }
}

/// A warp makes each element.
template <typename T, typename Shape>
__global__ void weight_gradient(const T* upstream, const T* x, T* gradient, Shape windows) {
  using Index = typename Shape::Index;
  const auto inputs = windows.inputs();
  const auto outputs = windows.outputs();
  const auto weights = windows.weights();
  const Index group_filters = windows.filters / windows.groups;
  const Index warps = grid_stride<Index>() / kWarpThreads;

  for (Index at = grid_start<Index>() / kWarpThreads; at < weights.elements(); at += warps) {
    const auto tap = weights.locate(at);
    const Index filter = tap.image;
    const Index channel = (filter / group_filters * weights.channels) + tap.channel;

    Widened<T> sum = 0;
    for (Index item = threadIdx.x % kWarpThreads; item < outputs.count * outputs.pixels;
         item += kWarpThreads) {
      const Index image = item / outputs.pixels;
      const Index window = item % outputs.pixels;
      const Index pixel = windows.pixel_under(outputs.place_of(window), tap.place);
      if (pixel >= 0) {
        sum += upstream[outputs.offset(image, filter, window)] *
               x[inputs.offset(image, channel, pixel)];
      }
    }

    for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
      sum += __shfl_down_sync(kWholeWarp, sum, distance);
    }
    if (threadIdx.x % kWarpThreads == 0) {
      gradient[at] = T(sum);
    }
  }
}
