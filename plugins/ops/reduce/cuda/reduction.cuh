// A rule tells how elements of type `T` are reduced. Each is lifted to a State, states are combined
// in any order, and the last is finished into a Result.

template <typename T>
struct Sum {
  using State = Wrapping<T>;
  using Result = T;

  static State empty() { return 0; }
  static State lift(Widened<T> element, int64_t /*index*/) { return element; }
  static State combine(State left, State right) { return left + right; }
  static Result finish(State total, int64_t /*length*/) { return Result(total); }
};

template <typename T>
struct Mean : Sum<T> {
  static T finish(Widened<T> total, int64_t length) { return T(total / Widened<T>(length)); }
};

template <typename T>
struct Product : Sum<T> {
  using State = Wrapping<T>;

  static State empty() { return 1; }
  static State combine(State left, State right) { return left * right; }
};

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
