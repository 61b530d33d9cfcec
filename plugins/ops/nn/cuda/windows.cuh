// The sliding windows of convolution and pooling. This precedes conv.cuh and pool.cuh.

/// How windows slide along one spatial axis.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;

  template <typename Index>
  Index origin(Index window) const {
    return (window * Index(stride)) - Index(before);
  }

  /// How many of a window's taps lie within `distance` of its start.
  template <typename Index>
  Index taps_within(Index distance) const {
    if (distance <= 0) {
      return 0;
    }
    return min(Index(size), dilation == 1 ? distance : ((distance - 1) / Index(dilation)) + 1);
  }
};

/// The windows of one call, and the layout of its dense tensors.
template <typename IndexType, int kRank, bool kChannelsLast>
struct Windows {
  using Index = IndexType;
  using Place = Array<Index, kRank>;

  struct Element {
    Index image;
    Index channel;
    Place place;
  };

  /// A batch of images. Filters are one too, whose pixels are their taps.
  struct Images {
    Index count;
    Index channels;
    Index pixels;
    Place sizes;

    Index elements() const { return count * channels * pixels; }

    Index offset(Index image, Index channel, Index pixel) const {
      return kChannelsLast ? (((image * pixels) + pixel) * channels) + channel
                           : (((image * channels) + channel) * pixels) + pixel;
    }

    Place place_of(Index pixel) const {
      Place place;
#pragma unroll
      for (int axis = kRank - 1; axis > 0; --axis) {
        place[axis] = pixel % sizes[axis];
        pixel /= sizes[axis];
      }
      place[0] = pixel;
      return place;
    }

    Element locate(Index offset) const {
      const Index inner = kChannelsLast ? channels : pixels;
      const Index outer = kChannelsLast ? pixels : channels;
      const Index middle = offset / inner % outer;
      return {offset / inner / outer, kChannelsLast ? offset % inner : middle,
              place_of(kChannelsLast ? middle : offset % inner)};
    }
  };

  Images inputs() const { return images(batch, channels, &WindowAxis::input); }
  Images outputs() const { return images(batch, filters, &WindowAxis::output); }
  Images weights() const {
    return images(filters, Index(channels) / Index(groups), &WindowAxis::size);
  }

  /// Calls `visit(input_pixel, tap)` for each tap of a window that is inside the input, in order.
  template <int kAxis = 0, typename Visit>
  void for_each_tap(const Place& window, Visit visit, Index pixel = 0, Index tap = 0) const {
    if constexpr (kAxis == kRank) {
      visit(pixel, tap);
    } else {
      const WindowAxis& axis = axes[kAxis];
      const Index origin = axis.origin(window[kAxis]);
      const Index last = axis.taps_within(Index(axis.input) - origin);
      for (Index step = axis.taps_within(-origin); step < last; ++step) {
        for_each_tap<kAxis + 1>(
            window, visit, (pixel * Index(axis.input)) + origin + (step * Index(axis.dilation)),
            (tap * Index(axis.size)) + step);
      }
    }
  }

  /// Calls `visit(output_pixel, tap)` for each window that has a tap on a place of the input.
  template <int kAxis = 0, typename Visit>
  void for_each_cover(const Place& place, Visit visit, Index pixel = 0, Index tap = 0) const {
    if constexpr (kAxis == kRank) {
      visit(pixel, tap);
    } else {
      const WindowAxis& axis = axes[kAxis];
      const Index stride = axis.stride;
      const Index dilation = axis.dilation;
      const Index padded = place[kAxis] + Index(axis.before);
      const Index earliest = max(Index(0), padded - (Index(axis.size - 1) * dilation));
      for (Index window = (earliest + stride - 1) / stride;
           window < Index(axis.output) && window * stride <= padded; ++window) {
        const Index distance = padded - (window * stride);
        if (distance % dilation == 0) {
          for_each_cover<kAxis + 1>(place, visit, (pixel * Index(axis.output)) + window,
                                    (tap * Index(axis.size)) + (distance / dilation));
        }
      }
    }
  }

  /// The input pixel under one tap of a window, or -1 if that is in the padding.
  Index pixel_under(const Place& window, const Place& tap) const {
    Index pixel = 0;
#pragma unroll
    for (int index = 0; index < kRank; ++index) {
      const WindowAxis& axis = axes[index];
      const Index position = axis.origin(window[index]) + (tap[index] * Index(axis.dilation));
      if (position < 0 || position >= Index(axis.input)) {
        return -1;
      }
      pixel = (pixel * Index(axis.input)) + position;
    }
    return pixel;
  }

  /// How many taps of a window are in the input, or in that and its padding.
  double count_taps(const Place& window, bool with_padding) const {
    double count = 1;
#pragma unroll
    for (int index = 0; index < kRank; ++index) {
      const WindowAxis& axis = axes[index];
      const Index origin = axis.origin(window[index]);
      count *= with_padding
                   ? axis.taps_within(Index(axis.input + axis.after) - origin)
                   : axis.taps_within(Index(axis.input) - origin) - axis.taps_within(-origin);
    }
    return count;
  }

  Images images(Index count, Index depth, int64_t WindowAxis::* size) const {
    Images result{count, depth, 1};
#pragma unroll
    for (int axis = 0; axis < kRank; ++axis) {
      result.sizes[axis] = axes[axis].*size;
      result.pixels *= result.sizes[axis];
    }
    return result;
  }

  int64_t batch;
  int64_t channels;
  int64_t filters;
  int64_t groups;
  WindowAxis axes[kRank];
};
