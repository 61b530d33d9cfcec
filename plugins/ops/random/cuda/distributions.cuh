// This follows generator.hpp, so the GPU draws the very numbers that the CPU does.

/// `kPairFor(block, first, second)` gives two elements.
template <typename T, typename Parameter, auto kPairFor>
__global__ void draw(T* drawn, int64_t count, const uint64_t* key, const uint64_t* counter,
                     Parameter first, Parameter second) {
  for (int64_t index = grid_start(); 2 * index < count; index += grid_stride()) {
    const auto pair = kPairFor(tenon::random::block_at(*key, *counter, index), first, second);
    drawn[2 * index] = pair.even;
    if ((2 * index) + 1 < count) {
      drawn[(2 * index) + 1] = pair.odd;
    }
  }
}
