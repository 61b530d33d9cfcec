/// A thread makes one feature. It walks the dense `y`, with the start of its head in `x`, its
/// token's row of each table, and its place in the head as operands.
template <typename T, typename Places>
__global__ void rotate(Places places, const T* __restrict__ x, const T* __restrict__ cosines,
                       const T* __restrict__ sines, T* __restrict__ y, Array<int64_t, 3> steps,
                       int64_t pairs, bool is_interleaved) {
  using Index = typename Places::Index;
  using Real = Widened<T>;
  for (Index place = grid_start<Index>(); place < Index(places.count);
       place += grid_stride<Index>()) {
    const auto at = places.offsets(place);
    const Index feature = at[3];
    const T own = x[at[0] + (feature * steps[0])];
    if (feature >= 2 * pairs) {
      y[place] = own;
      continue;
    }

    const bool is_real = is_interleaved ? feature % 2 == 0 : feature < pairs;
    const int64_t apart = is_interleaved ? 1 : pairs;
    const int64_t pair = is_interleaved ? feature / 2 : feature - (is_real ? 0 : pairs);
    const Real other = x[at[0] + ((feature + (is_real ? apart : -apart)) * steps[0])];
    const Real cosine = cosines[at[1] + (pair * steps[1])];
    const Real sine = sines[at[2] + (pair * steps[2])];
    y[place] = T((Real(own) * cosine) + ((is_real ? -other : other) * sine));
  }
}
