// A border tells which element of an axis stands at an index beyond its ends.

struct Edge {
  static int64_t source(int64_t index, int64_t size) { return index < 0 ? 0 : size - 1; }
};

struct Wrap {
  static int64_t source(int64_t index, int64_t size) { return ((index % size) + size) % size; }
};

struct Reflect {
  static int64_t source(int64_t index, int64_t size) {
    const int64_t period = max(2 * (size - 1), int64_t{1});
    const int64_t phase = Wrap::source(index, period);
    return phase < size ? phase : period - phase;
  }
};

struct PaddedAxis {
  int64_t size;
  int64_t stride;
  int64_t before;
  int64_t padded_size;
};

template <typename T, typename Border, int kRank>
__global__ void pad(Array<PaddedAxis, kRank> axes, const T* __restrict__ x, T* __restrict__ padded,
                    int64_t count) {
  for (int64_t place = grid_start(); place < count; place += grid_stride()) {
    int64_t rest = place;
    int64_t offset = 0;
#pragma unroll
    for (int number = kRank - 1; number >= 0; --number) {
      const PaddedAxis axis = axes[number];
      const int64_t index = (rest % axis.padded_size) - axis.before;
      const bool is_inside = index >= 0 && index < axis.size;
      offset += (is_inside ? index : Border::source(index, axis.size)) * axis.stride;
      rest /= axis.padded_size;
    }
    padded[place] = x[offset];
  }
}
