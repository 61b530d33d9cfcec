// A merge sort of each lane's entries, which drops all but the first `k` of every sorted run.

/// A tensor as (outer, length, inner). Its lanes run along the middle axis.
struct Lanes {
  int64_t count;
  int64_t length;
  int64_t inner;
  int64_t k;
  int64_t capacity;  // The entries that a buffer holds for each lane.

  /// The offset of an element, in a tensor whose lanes have `size` of them.
  int64_t offset(int64_t lane, int64_t index, int64_t size) const {
    return (((lane / inner * size) + index) * inner) + (lane % inner);
  }

  /// How many entries are kept of a run, when each stands for `span` elements.
  int64_t kept(int64_t run, int64_t span) const {
    return max(min(min(span, length - (run * span)), k), int64_t{0});
  }

  /// Where a run starts in a buffer.
  int64_t start(int64_t lane, int64_t run, int64_t span) const {
    return (lane * capacity) + (run * min(span, k));
  }
};

/// `Word` is unsigned, and holds an element or an index. The index breaks ties, so no two are
/// equal.
template <typename Word>
struct alignas(2 * sizeof(Word)) Entry {
  Word key;
  Word index;

  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

/// An unsigned number with an element's order. Both zeros get one key, and every NaN the highest.
template <typename Word, typename T>
Word rising_key(T element) {
  constexpr Word kSign = Word{1} << ((8 * sizeof(Word)) - 1);
  if constexpr (!kIsFloat<T>) {
    return kIsSigned<T> ? Word(element) ^ kSign : Word(element);
  } else {
    const Widened<T> number = element;
    Word magnitude;
    if constexpr (kIsSame<T, double>) {
      magnitude = __double_as_longlong(fabs(number));
    } else {
      magnitude = __float_as_uint(fabs(number));
    }
    return is_nan(number) ? ~Word{0} : number < 0 ? kSign - magnitude : kSign + magnitude;
  }
}

/// Makes the first runs, of `span` elements, with a bitonic network. A block sorts the `kTile`
/// entries of one run, or of several if `span`, a power of two, is less.
template <typename T, typename Word, int kTile>
__global__ void sort_tiles(Lanes lanes, const T* __restrict__ x, Entry<Word>* __restrict__ runs,
                           int64_t span, bool largest_first) {
  __shared__ Entry<Word> tile[kTile];
  const int64_t runs_per_lane = (lanes.length + span - 1) / span;
  const int span_bits = __ffs(span) - 1;

  const auto for_each_slot = [&](const auto& visit) {
    for (int slot = threadIdx.x; slot < kTile; slot += blockDim.x) {
      const int64_t number = ((int64_t{blockIdx.x} * kTile) + slot) >> span_bits;
      visit(tile[slot], number / runs_per_lane, number % runs_per_lane, slot & (span - 1));
    }
  };

  for_each_slot([&](Entry<Word>& entry, int64_t lane, int64_t run, int64_t place) {
    const int64_t index = (run * span) + place;
    entry = {~Word{0}, ~Word{0}};
    if (lane < lanes.count && index < lanes.length) {
      const Word key = rising_key<Word>(x[lanes.offset(lane, index, lanes.length)]);
      entry = {largest_first ? ~key : key, Word(index)};
    }
  });

  for (int size = 2; size <= span; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < kTile / 2; pair += blockDim.x) {
        // The first step of each size compares mirror images, so that every run ends up rising.
        const int low = (2 * pair) - (pair & (distance - 1));
        const int high = 2 * distance == size ? low ^ (size - 1) : low + distance;
        const Entry<Word> first = tile[low];
        const Entry<Word> second = tile[high];
        if (second < first) {
          tile[low] = second;
          tile[high] = first;
        }
      }
    }
  }
  __syncthreads();

  for_each_slot([&](const Entry<Word>& entry, int64_t lane, int64_t run, int64_t place) {
    if (lane < lanes.count && place < lanes.kept(run, span)) {
      runs[lanes.start(lane, run, span) + place] = entry;
    }
  });
}

/// Merges pairs of runs, of which each lane has `run_count`. An entry's new place is its old one,
/// plus the number of entries before it in the other run.
template <typename Word>
__global__ void merge_runs(Lanes lanes, const Entry<Word>* __restrict__ runs,
                           Entry<Word>* __restrict__ merged, int64_t span, int64_t run_count) {
  const int64_t pitch = min(span, lanes.k);
  for (int64_t slot = grid_start(); slot < lanes.count * run_count * pitch; slot += grid_stride()) {
    const int64_t lane = slot / pitch / run_count;
    const int64_t run = slot / pitch % run_count;
    const int64_t place = slot % pitch;
    if (place >= lanes.kept(run, span)) {
      continue;
    }

    const Entry<Word> entry = runs[lanes.start(lane, run, span) + place];
    const Entry<Word>* others = runs + lanes.start(lane, run ^ 1, span);
    Word low = 0;
    for (Word high = lanes.kept(run ^ 1, span); low < high;) {
      const Word middle = low + ((high - low) / 2);
      if (others[middle] < entry) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }

    if (place + int64_t(low) < lanes.k) {
      merged[lanes.start(lane, run / 2, 2 * span) + place + low] = entry;
    }
  }
}

/// Writes what each lane's one run stands for.
template <typename T, typename Word>
__global__ void write_ranked(Lanes lanes, const Entry<Word>* __restrict__ runs,
                             const T* __restrict__ x, T* __restrict__ values,
                             int64_t* __restrict__ indices) {
  for (int64_t slot = grid_start(); slot < lanes.count * lanes.k; slot += grid_stride()) {
    const int64_t lane = slot / lanes.k;
    const int64_t place = slot % lanes.k;
    const int64_t index = runs[(lane * lanes.capacity) + place].index;

    const int64_t offset = lanes.offset(lane, place, lanes.k);
    values[offset] = x[lanes.offset(lane, index, lanes.length)];
    indices[offset] = index;
  }
}
