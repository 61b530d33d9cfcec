/// Writes start, start + step and so on. `Number` is double or uint64_t.
template <typename T, typename Number>
__global__ void sequence(T* elements, int64_t count, Number start, Number step) {
  for (int64_t index = grid_start(); index < count; index += grid_stride()) {
    if constexpr (kIsFloat<Number>) {
      // Rounding the product, as the host does, keeps a step like 0.1 from missing zero.
      elements[index] = convert<T>(start + __dmul_rn(double(index), step));
    } else {
      elements[index] = convert<T>(start + (Number(index) * step));
    }
  }
}
