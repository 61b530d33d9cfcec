// Pools and their gradients. A gradient gathers from the windows over each input, so that it needs
// no atomic additions and gives the same bits in every run.

/// Folds each window from `initial`, and stores `finish(result, place)`. A thread takes `kWidth`
/// neighbouring channels.
template <int kWidth, typename T, typename Shape, typename State, typename Combine, typename Finish>
void fold_windows(const T* x, T* y, const Shape& windows, State initial, Combine combine,
                  Finish finish) {
  using Index = typename Shape::Index;
  const auto inputs = windows.inputs();
  const auto outputs = windows.outputs();

  for (Index pack = grid_start<Index>(); pack < outputs.elements() / kWidth;
       pack += grid_stride<Index>()) {
    const auto element = outputs.locate(pack * kWidth);
    Array<State, kWidth> results;
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      results[lane] = initial;
    }

    windows.for_each_tap(element.place, [&](Index pixel, Index) {
      const auto items =
          load_pack<kWidth>(x + inputs.offset(element.image, element.channel, pixel));
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        results[lane] = combine(results[lane], Widened<T>(items[lane]));
      }
    });

    Pack<T, kWidth> pooled;
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      pooled[lane] = T(finish(results[lane], element.place));
    }
    store_pack(y + (pack * kWidth), pooled);
  }
}

template <typename T, typename Shape, int kWidth>
__global__ void max_pool(const T* x, T* y, Shape windows) {
  using Real = Widened<T>;
  fold_windows<kWidth>(
      x, y, windows, lowest<Real>(),
      [](Real best, Real item) { return item > best || is_nan(item) ? item : best; },
      [](Real best, const typename Shape::Place&) { return best; });
}

/// A window is added up in two scales, of which the smaller serves if the other overflows.
template <typename Real>
struct WindowSum {
  static constexpr Real kScale = 4294967296.0;  // 2^32

  LongSum<Real> plain;
  LongSum<Real> shrunk;
};

template <typename T, typename Shape, int kWidth>
__global__ void average_pool(const T* x, T* y, Shape windows, bool counts_padding) {
  using Real = Widened<T>;
  using Sum = WindowSum<Real>;
  fold_windows<kWidth>(
      x, y, windows, Sum{},
      [](Sum sum, Real item) {
        return Sum{sum.plain + item, sum.shrunk + (item * (1 / Sum::kScale))};
      },
      [&](Sum sum, const typename Shape::Place& window) {
        const Real count = Real(windows.count_taps(window, counts_padding));
        const Real plain = sum.plain.value();
        return fabs(plain) < highest<Real>() ? plain / count
                                             : sum.shrunk.value() / count * Sum::kScale;
      });
}

/// The offset in `x` of a window's first greatest element, or -1 if it has none. A NaN wins.
template <typename T, typename Shape, typename Index = typename Shape::Index>
Index find_greatest(const T* x, const Shape& windows, const typename Shape::Element& window) {
  const auto inputs = windows.inputs();
  Index found = -1;
  Widened<T> best = 0;
  windows.for_each_tap(window.place, [&](Index pixel, Index) {
    const Index offset = inputs.offset(window.image, window.channel, pixel);
    const Widened<T> item = x[offset];
    if (found < 0 || item > best || (is_nan(item) && !is_nan(best))) {
      found = offset;
      best = item;
    }
  });
  return found;
}

template <typename T, typename Shape>
__global__ void max_pool_indices(const T* x, int64_t* indices, Shape windows) {
  using Index = typename Shape::Index;
  const auto outputs = windows.outputs();
  for (Index at = grid_start<Index>(); at < outputs.elements(); at += grid_stride<Index>()) {
    indices[at] = find_greatest(x, windows, outputs.locate(at));
  }
}

/// Gives each input the sum of `share(upstream, window, offset)` over the windows that cover it.
template <typename T, typename Shape, typename Share>
void gather_shares(const T* upstream, T* gradient, const Shape& windows, Share share) {
  using Index = typename Shape::Index;
  const auto inputs = windows.inputs();
  const auto outputs = windows.outputs();

  for (Index at = grid_start<Index>(); at < inputs.elements(); at += grid_stride<Index>()) {
    const auto element = inputs.locate(at);
    Widened<T> sum = 0;
    windows.for_each_cover(element.place, [&](Index pixel, Index) {
      const typename Shape::Element window{element.image, element.channel, outputs.place_of(pixel)};
      sum += share(upstream[outputs.offset(element.image, element.channel, pixel)], window, at);
    });
    gradient[at] = T(sum);
  }
}

template <typename T, typename Shape>
__global__ void max_pool_gradient(const T* upstream, const T* x, T* gradient, Shape windows) {
  gather_shares(upstream, gradient, windows, [&](Widened<T> whole, const auto& window, auto at) {
    return find_greatest(x, windows, window) == at ? whole : 0;
  });
}

template <typename T, typename Shape>
__global__ void average_pool_gradient(const T* upstream, T* gradient, Shape windows,
                                      bool counts_padding) {
  gather_shares(upstream, gradient, windows, [&](Widened<T> whole, const auto& window, auto) {
    return whole / Widened<T>(windows.count_taps(window.place, counts_padding));
  });
}
