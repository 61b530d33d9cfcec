#include "execute/state_types.hpp"

#include <algorithm>
#include <optional>

#include "base/strings.hpp"
#include "infer/inferrer.hpp"

namespace tenon::detail {
namespace {

using Start = StateTypes::Start;

/// A higher bound on a size comes from the range of a dtype, and not from a model.
constexpr int64_t kLongestWindow = INT32_MAX;

/// The name that a port declares for a size, or nothing.
std::string name_of_size(const ValueType& port, size_t axis) {
  if (!port.shape.has_rank() || axis >= port.shape.sizes().size()) {
    return "";
  }
  const Size& size = port.shape.sizes()[axis];
  return size.is_known() || size == "?" ? "" : to_string(size);
}

/// A graph that is inferred with a symbol of its own for each open size, as a file may give one
/// name to sizes that differ. Every call is taken to bring something, so that growth shows.
class Survey {
 public:
  Survey(const GraphBody& graph, std::span<const StatePlaces> places)
      : graph_(graph), inferrer_(graph), is_state_(graph.inputs.size(), false) {
    for (const StatePlaces& pair : places) {
      is_state_[pair.input] = true;
    }
    for (size_t input = 0; input < graph.inputs.size(); ++input) {
      inferrer_.set_input(input, with_symbols(input));
    }
    inferrer_.run();
  }

  StateTypes::Pair examine(StatePlaces places) {
    const ValueType& input = graph_.inputs[places.input];
    Fact before = inferrer_.fact(graph_.input_values[places.input]);
    const Fact after = inferrer_.fact(graph_.output_values[places.output]);
    check_fit(places, before, after);

    StateTypes::Pair pair{.type = {.name = input.name}};
    pair.type.dtype =
        static_cast<DType>(before.dtype != TENON_DTYPE_UNKNOWN ? before.dtype : after.dtype);
    const int32_t rank = std::max(before.rank, after.rank);
    if (rank == TENON_RANK_UNKNOWN) {
      return pair;
    }

    before.dims.resize(rank, TENON_DIM_UNKNOWN);
    std::vector<Size> sizes;
    for (int32_t axis = 0; axis < rank; ++axis) {
      const TenonDim next = after.rank == rank ? after.dims[axis] : TENON_DIM_UNKNOWN;
      pair.sizes.push_back(start_of(places, axis, before.dims[axis], next));
      sizes.push_back(is_known(before.dims[axis]) ? Size(before.dims[axis]) : Size("?"));
    }
    pair.type.shape = std::move(sizes);
    return pair;
  }

 private:
  Fact with_symbols(size_t input) {
    const ValueType& declared = graph_.inputs[input];
    Fact fact{.dtype = static_cast<TenonDType>(declared.dtype)};
    if (!declared.shape.has_rank()) {
      return fact;
    }

    const Interval bounds{.lowest = is_state_[input] ? 0 : 1, .highest = kAnySize.highest};
    fact.rank = static_cast<int32_t>(declared.shape.sizes().size());
    for (const Size& size : declared.shape.sizes()) {
      fact.dims.push_back(size.is_known() ? size.value()
                                          : inferrer_.dims().make_symbol(
                                                to_string(size), DimStore::Origin::input, bounds));
    }
    return fact;
  }

  /// The declared type of an output counts where inference leaves it open.
  void check_fit(StatePlaces places, const Fact& before, const Fact& after) {
    const ValueType& declared = graph_.outputs[places.output];
    const DType dtype =
        after.dtype == TENON_DTYPE_UNKNOWN ? declared.dtype : static_cast<DType>(after.dtype);
    const PartialShape shape = after.rank == TENON_RANK_UNKNOWN
                                   ? declared.shape
                                   : inferrer_.shape_of(graph_.output_values[places.output]);

    bool fits = before.dtype == TENON_DTYPE_UNKNOWN || dtype == DType::unknown ||
                static_cast<DType>(before.dtype) == dtype;
    if (before.rank != TENON_RANK_UNKNOWN && shape.has_rank()) {
      fits = fits && before.rank == std::ssize(shape.sizes());
    }
    for (int32_t axis = 0; fits && axis < std::min(before.rank, after.rank); ++axis) {
      fits = !is_known(before.dims[axis]) ||
             inferrer_.dims().bounds(after.dims[axis]).contains(before.dims[axis]);
    }

    if (!fits) {
      reject(
          "the output {} cannot be the next value of the input {}\nit is {}, and the input is {}",
          quote(declared.name), quote(graph_.inputs[places.input].name), type_text(dtype, shape),
          type_text(static_cast<DType>(before.dtype),
                    inferrer_.shape_of(graph_.input_values[places.input])));
    }
  }

  /// For a size that is `before` in the input, and `after` in the output.
  Start start_of(StatePlaces places, size_t axis, TenonDim before, TenonDim after) {
    if (is_known(before)) {
      return {.kind = Start::Kind::number, .number = before};
    }
    if (const std::optional<Start::Kind> kind = growth_of(before, after)) {
      return {.kind = *kind};
    }
    if (is_known(after)) {
      return {.kind = Start::Kind::number, .number = after};
    }

    // A state that is only broadcast against a batch starts with that batch too.
    const TenonDim broadcast = with_number(after, before, 1);
    const std::optional<Start> equal = find_size([&](size_t input, size_t other) {
      const TenonDim size = inferrer_.fact(graph_.input_values[input]).dims[other];
      return size == before || size == broadcast;
    });
    return equal ? *equal : start_by_names(places, axis, after);
  }

  Start start_by_names(StatePlaces places, size_t axis, TenonDim after) {
    const std::string name = name_of_size(graph_.inputs[places.input], axis);
    const std::string next = name_of_size(graph_.outputs[places.output], axis);
    const std::optional<Start> namesake = find_size([&](size_t input, size_t other) {
      return !name.empty() && name_of_size(graph_.inputs[input], other) == name;
    });
    if (namesake || inferrer_.dims().origin(after) != DimStore::Origin::inner) {
      return namesake.value_or(Start{.kind = Start::Kind::open});
    }
    const bool is_renamed = !name.empty() && !next.empty() && name != next;
    return {.kind = is_renamed ? Start::Kind::renamed : Start::Kind::hidden};
  }

  /// A size grows if calls can only add to it, or if it depends on itself and rises from 0.
  std::optional<Start::Kind> growth_of(TenonDim before, TenonDim after) {
    DimStore& dims = inferrer_.dims();
    if (after != before && dims.bounds(dims.apply(TENON_DIM_SUBTRACT, after, before)).lowest >= 0) {
      return Start::Kind::growing;
    }

    const TenonDim from_nothing = with_number(after, before, 0);
    const Interval bounds = dims.bounds(from_nothing);
    if (from_nothing == after || bounds.lowest <= 0) {
      return std::nullopt;
    }
    return bounds.highest < kLongestWindow ? Start::Kind::window : Start::Kind::growing;
  }

  TenonDim with_number(TenonDim expression, TenonDim symbol, int64_t number) {
    return inferrer_.dims().translate(expression, inferrer_.dims(), [=](TenonDim other) {
      return other == symbol ? number : other;
    });
  }

  /// The first size of an input that is no state, and for which `matches(input, axis)`.
  template <typename Matches>
  std::optional<Start> find_size(const Matches& matches) {
    for (size_t input = 0; input < graph_.inputs.size(); ++input) {
      const PartialShape& shape = graph_.inputs[input].shape;
      const size_t rank = is_state_[input] || !shape.has_rank() ? 0 : shape.sizes().size();
      for (size_t axis = 0; axis < rank; ++axis) {
        if (matches(input, axis)) {
          return Start{.kind = Start::Kind::like_input, .input = input, .axis = axis};
        }
      }
    }
    return std::nullopt;
  }

  const GraphBody& graph_;
  Inferrer inferrer_;
  std::vector<bool> is_state_;
};

Size first_size(const Start& start, const std::vector<ValueType>& types) {
  if (start.kind == Start::Kind::open || start.kind == Start::Kind::hidden) {
    return "?";
  }
  return start.kind == Start::Kind::like_input ? types[start.input].shape.sizes()[start.axis]
                                               : Size(start.number);
}

/// The type of a pair's input. A size that inference on a first call's shapes leaves open is that
/// of its output, or else 0.
ValueType settled_type(const GraphBody& graph, Inferrer& inferrer, StatePlaces places) {
  Fact before = inferrer.fact(graph.input_values[places.input]);
  const Fact after = inferrer.fact(graph.output_values[places.output]);
  const std::string& name = graph.inputs[places.input].name;
  const int32_t rank = std::max(before.rank, after.rank);
  const TenonDType dtype = before.dtype != TENON_DTYPE_UNKNOWN ? before.dtype : after.dtype;
  if (dtype == TENON_DTYPE_UNKNOWN || rank == TENON_RANK_UNKNOWN) {
    reject("the state {} must be set before the first call, as the graph does not tell its {}",
           quote(name), rank == TENON_RANK_UNKNOWN ? "rank" : "dtype");
  }

  before.dims.resize(rank, TENON_DIM_UNKNOWN);
  std::vector<Size> sizes;
  for (int32_t axis = 0; axis < rank; ++axis) {
    const TenonDim next = after.rank == rank ? after.dims[axis] : TENON_DIM_UNKNOWN;
    if (is_symbolic(next) && next == before.dims[axis]) {
      reject(
          "the state {} must be set before the first call, as nothing fixes the size of its axis "
          "{}",
          quote(name), axis);
    }
    const TenonDim fallback = is_known(next) ? next : 0;
    sizes.emplace_back(is_known(before.dims[axis]) ? before.dims[axis] : fallback);
  }
  return {.name = name, .dtype = static_cast<DType>(dtype), .shape = std::move(sizes)};
}

}  // namespace

StateTypes::StateTypes(const GraphBody& graph, std::span<const StatePair> pairs,
                       const NamedTensors& starts)
    : graph_(graph), places_(places_of(graph, pairs)) {
  Survey survey(graph, places_);
  for (const StatePlaces& places : places_) {
    Pair& pair = pairs_.emplace_back(survey.examine(places));
    const auto start = std::ranges::find(starts, pair.type.name, &NamedTensors::Entry::first);
    pair.start = start == starts.end() ? Tensor() : start->second;
  }
}

void StateTypes::complete(std::vector<ValueType>& types, std::span<const size_t> unset) const {
  std::vector<StatePlaces> open;
  for (const size_t index : unset) {
    const Pair& pair = pairs_[index];
    ValueType& type = types[places_[index].input] = pair.type;
    if (type.shape.has_rank()) {
      std::vector<Size> sizes;
      sizes.reserve(pair.sizes.size());
      for (const Start& start : pair.sizes) {
        sizes.push_back(first_size(start, types));
      }
      type.shape = std::move(sizes);
    }
    if (type.dtype == DType::unknown || !type.shape.is_known()) {
      open.push_back(places_[index]);
    }
  }
  if (open.empty()) {
    return;
  }

  Inferrer inferrer(graph_);
  inferrer.run(types);
  for (const StatePlaces& places : open) {
    types[places.input] = settled_type(graph_, inferrer, places);
  }
}

}  // namespace tenon::detail
