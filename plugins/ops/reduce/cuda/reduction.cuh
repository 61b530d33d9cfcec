// A rule tells how elements of type `T` are reduced. Each is lifted to a State, states are combined
// in any order, and the last is finished into a Result.

/// Integers wrap.
template <typename T, bool kMultiplies>
struct IntegerTotal {
  using State = Wrapping<T>;
  using Result = T;

  static State empty() { return kMultiplies ? 1 : 0; }
  static State lift(Widened<T> element, int64_t /*index*/) { return element; }
  static State combine(State left, State right) {
    return kMultiplies ? left * right : left + right;
  }
  static Result finish(State total, int64_t /*length*/) { return Result(total); }
};

/// Floats are also added in a smaller scale, which serves where a partial sum has overflowed.
template <typename T, bool kAverages>
struct FloatSum {
  using Real = Widened<T>;
  struct State {
    Real plain;
    Real shrunk;
  };
  using Result = T;

  static constexpr Real kScale = 1099511627776.0;  // 2^40

  static State empty() { return {0, 0}; }
  static State lift(Real element, int64_t /*index*/) { return {element, element * (1 / kScale)}; }
  static State combine(State left, State right) {
    return {left.plain + right.plain, left.shrunk + right.shrunk};
  }
  static Result finish(State total, int64_t length) {
    const Real divisor = kAverages ? Real(length) : Real(1);
    return Result(fabs(total.plain) < highest<Real>() ? total.plain / divisor
                                                      : total.shrunk / divisor * kScale);
  }
};

/// The exponent is kept apart, so that no partial product overflows or underflows.
template <typename T>
struct FloatProduct {
  using Real = Widened<T>;
  struct State {
    Real fraction;
    int64_t exponent;
  };
  using Result = T;

  static State empty() { return {1, 0}; }
  static State lift(Real element, int64_t /*index*/) {
    int exponent = 0;
    const Real fraction = frexp(element, &exponent);
    return {fraction, exponent};
  }
  static State combine(State left, State right) {
    const State product = lift(left.fraction * right.fraction, 0);
    return {product.fraction, product.exponent + left.exponent + right.exponent};
  }
  static Result finish(State product, int64_t /*length*/) {
    constexpr int64_t kBeyondAnyDType = 4096;
    const int64_t exponent = min(max(product.exponent, -kBeyondAnyDType), kBeyondAnyDType);
    return Result(ldexp(product.fraction, int(exponent)));
  }
};

template <typename T>
using Sum = Either<kIsFloat<T>, FloatSum<T, false>, IntegerTotal<T, false>>;
template <typename T>
using Mean = FloatSum<T, true>;
template <typename T>
using Product = Either<kIsFloat<T>, FloatProduct<T>, IntegerTotal<T, true>>;

template <typename T, bool kGreatest>
struct Extreme {
  using State = Widened<T>;
  using Result = T;

  static State empty() { return kGreatest ? lowest<State>() : highest<State>(); }
  static State lift(State element, int64_t /*index*/) { return element; }
  static State combine(State left, State right) {
    return kGreatest ? greater_of(left, right) : lesser_of(left, right);
  }
  static Result finish(State best, int64_t /*length*/) { return Result(best); }
};

/// Finds the first NaN, or else the first of the best elements.
template <typename T, bool kGreatest>
struct Position {
  struct State {
    Widened<T> element;
    int64_t index;
  };
  using Result = int64_t;

  static State empty() { return {Extreme<T, kGreatest>::empty(), highest<int64_t>()}; }
  static State lift(Widened<T> element, int64_t index) { return {element, index}; }

  static State combine(State left, State right) {
    const bool ties =
        left.element == right.element || (is_nan(left.element) && is_nan(right.element));
    const bool leads = kGreatest ? left.element > right.element : left.element < right.element;
    return (ties ? left.index < right.index : leads || is_nan(left.element)) ? left : right;
  }

  static Result finish(State best, int64_t /*length*/) { return best.index; }
};

template <typename T>
using Greatest = Extreme<T, true>;
template <typename T>
using Least = Extreme<T, false>;
template <typename T>
using PositionOfGreatest = Position<T, true>;
template <typename T>
using PositionOfLeast = Position<T, false>;

constexpr int kBlockThreads = 256;

/// How many loads each thread has under way, to hide their latency.
constexpr int kLoadsAtOnce = 4;

/// Combines the items from `item` on, `step` apart, into a state for each lane of a pack.
template <typename Rule, bool kMerges, bool kAlongRows, int kWidth, typename Items, typename Input>
void accumulate(const Items& items, const Input* __restrict__ first, typename Items::Index item,
                typename Items::Index step, Array<typename Rule::State, kWidth>& states) {
  using Index = typename Items::Index;
  const auto add = [&](const Pack<Input, kWidth>& pack, int64_t place) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if constexpr (kMerges) {
        states[lane] = Rule::combine(states[lane], pack[lane]);
      } else {
        const int64_t index = kAlongRows ? (place * kWidth) + lane : place;
        states[lane] = Rule::combine(states[lane], Rule::lift(pack[lane], index));
      }
    }
  };

#pragma unroll 1
  for (; item + ((kLoadsAtOnce - 1) * step) < Index(items.count); item += kLoadsAtOnce * step) {
    Pack<Input, kWidth> packs[kLoadsAtOnce];
#pragma unroll
    for (int load = 0; load < kLoadsAtOnce; ++load) {
      packs[load] = load_pack<kWidth>(first + items.offsets(item + (load * step))[0]);
    }
#pragma unroll
    for (int load = 0; load < kLoadsAtOnce; ++load) {
      add(packs[load], item + (load * step));
    }
  }
#pragma unroll 1
  for (; item < Index(items.count); item += step) {
    add(load_pack<kWidth>(first + items.offsets(item)[0]), item);
  }
}

/// Combines the first `kCount` states of a team, whose members are `spacing` threads apart. The
/// first member gets the outcome.
template <typename Rule, int kCount, typename States>
void combine_team(States& states, int member, int team_size, int spacing) {
  __shared__ typename Rule::State shared[kCount][kBlockThreads];
  const int thread = (threadIdx.y * blockDim.x) + threadIdx.x;

  for (int half = team_size / 2; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) {
#pragma unroll
      for (int lane = 0; lane < kCount; ++lane) {
        shared[lane][thread] = states[lane];
      }
    }
    __syncthreads();
    if (member < half) {
#pragma unroll
      for (int lane = 0; lane < kCount; ++lane) {
        states[lane] = Rule::combine(states[lane], shared[lane][thread + (half * spacing)]);
      }
    }
  }
}

/// Reduces the `items` of each of the `results`. A team of threads shares the items of one result.
///
/// Packs and threadIdx.x run along the items with `kAlongRows`, and otherwise along the results.
/// Where the grid has several rows of blocks, each writes its states to a row of `partials`, and a
/// second launch, with `kMerges`, reduces those.
template <template <typename> class Rules, typename T, bool kMerges, bool kAlongRows, int kWidth,
          typename Results, typename Items>
__global__ void __launch_bounds__(kBlockThreads)
    reduce(Results results, Items items, const Either<kMerges, typename Rules<T>::State, T>* input,
           typename Rules<T>::State* partials, typename Rules<T>::Result* output, const T* initial,
           int64_t length) {
  using Rule = Rules<T>;
  constexpr int kResultsAtOnce = kAlongRows ? 1 : kWidth;

  const int team_size = kAlongRows ? blockDim.x : blockDim.y;
  const int member = kAlongRows ? threadIdx.x : threadIdx.y;
  const int64_t team = kAlongRows ? (int64_t{blockIdx.x} * blockDim.y) + threadIdx.y : grid_start();

  Array<typename Rule::State, kWidth> states;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    states[lane] = Rule::empty();
  }
  if (team < results.count) {
    accumulate<Rule, kMerges, kAlongRows>(items, input + results.offsets(team)[0],
                                          (blockIdx.y * team_size) + member, gridDim.y * team_size,
                                          states);
  }
#pragma unroll
  for (int lane = kResultsAtOnce; lane < kWidth; ++lane) {
    states[0] = Rule::combine(states[0], states[lane]);
  }
  combine_team<Rule, kResultsAtOnce>(states, member, team_size, kAlongRows ? 1 : blockDim.x);

  if (member != 0 || team >= results.count) {
    return;
  }
#pragma unroll
  for (int lane = 0; lane < kResultsAtOnce; ++lane) {
    const int64_t result = (team * kResultsAtOnce) + lane;
    if (gridDim.y > 1) {
      partials[(blockIdx.y * results.count * kResultsAtOnce) + result] = states[lane];
    } else if (initial != nullptr) {
      output[result] = Rule::finish(Rule::combine(states[lane], Rule::lift(*initial, 0)), length);
    } else {
      output[result] = Rule::finish(states[lane], length);
    }
  }
}
