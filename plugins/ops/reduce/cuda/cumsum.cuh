// A running total cannot be summed as a tree, so it gets more digits instead: those of uint64_t or
// double, or for double itself of this.

/// It is also kept in a smaller scale, which serves where it has overflowed on the way.
struct WideTotal {
  static constexpr double kScale = 1099511627776.0;  // 2^40

  LongSum<double> plain;
  LongSum<double> shrunk;

  WideTotal operator+(WideTotal other) const {
    return {plain + other.plain, shrunk + other.shrunk};
  }
};

/// From an element to a total, or back.
template <typename To, typename From>
To recast(From value) {
  if constexpr (kIsSame<To, From>) {
    return value;
  } else if constexpr (kIsSame<To, WideTotal>) {
    return {{value, 0}, {value / WideTotal::kScale, 0}};
  } else if constexpr (kIsSame<From, WideTotal>) {
    const double plain = value.plain.value();
    return fabs(plain) < highest<double>() ? plain : value.shrunk.value() * WideTotal::kScale;
  } else {
    return convert<To>(value);
  }
}

/// The total of one of the warp's lanes.
template <typename Total>
Total of_lane(Total total, int lane) {
  if constexpr (kIsSame<Total, WideTotal>) {
    return {{of_lane(total.plain.high, lane), of_lane(total.plain.low, lane)},
            {of_lane(total.shrunk.high, lane), of_lane(total.shrunk.low, lane)}};
  } else {
    return __shfl_sync(kWholeWarp, total, lane);
  }
}

/// A tensor as (outer, length, inner), with the middle axis cut into chunks.
struct Chunks {
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t per_lane;
  int64_t chunk_length;
};

/// A team of `kTeam` threads, one or a warp, runs through each chunk.
///
/// With `totals`, it writes the running totals, going on from the preceding chunk's entry in
/// `chunk_totals`. Without, it writes the chunk's sum there. That is (outer, per_lane, inner).
template <typename T, typename Total, int kTeam>
__global__ void cumsum(Chunks chunks, const T* __restrict__ x, T* __restrict__ totals,
                       Total* __restrict__ chunk_totals) {
  const int member = threadIdx.x % kTeam;
  const int64_t count = chunks.outer * chunks.per_lane * chunks.inner;

  for (int64_t task = grid_start() / kTeam; task < count; task += grid_stride() / kTeam) {
    const int64_t chunk = task / chunks.inner % chunks.per_lane;
    const int64_t outer = task / chunks.inner / chunks.per_lane;
    const int64_t first = (outer * chunks.length * chunks.inner) + (task % chunks.inner);
    const int64_t end = min((chunk + 1) * chunks.chunk_length, chunks.length);

    Total carried = totals != nullptr && chunk > 0 ? chunk_totals[task - chunks.inner] : Total{};
#pragma unroll 4
    for (int64_t start = chunk * chunks.chunk_length; start < end; start += kTeam) {
      const bool is_inside = start + member < end;
      const int64_t offset = first + ((start + member) * chunks.inner);

      Total total = is_inside ? recast<Total>(x[offset]) : Total{};
#pragma unroll
      for (int distance = 1; distance < kTeam; distance *= 2) {
        const Total earlier = of_lane(total, max(member - distance, 0));
        total = total + (member >= distance ? earlier : Total{});
      }

      if (totals != nullptr && is_inside) {
        totals[offset] = recast<T>(carried + total);
      }
      carried = carried + (kTeam == 1 ? total : of_lane(total, kTeam - 1));
    }

    if (totals == nullptr && member == 0) {
      chunk_totals[task] = carried;
    }
  }
}
