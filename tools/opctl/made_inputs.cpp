#include "opctl/made_inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <tenon/core/deadline.hpp>
#include <utility>

#include "opctl/model.hpp"
#include "opctl/timing.hpp"

namespace tenon::opctl {
namespace {

using InputTypes = std::vector<ValueType>;

/// The declared types with what is given. A size that this settles is settled wherever it is named.
InputTypes declared_with(const Graph& graph, const InputTypes& given) {
  const InputTypes& declared = graph.inputs();
  const Inference inference = graph.infer(given);
  InputTypes types = declared;
  for (size_t input = 0; input < types.size(); ++input) {
    const auto found = std::ranges::find(given, declared[input].name, &ValueType::name);
    if (found == given.end() || !declared[input].shape.has_rank()) {
      continue;
    }
    for (size_t axis = 0; axis < found->shape.sizes().size(); ++axis) {
      if (const Size& size = found->shape.sizes()[axis]; size != "?") {
        replace_size(types, declared[input].shape.sizes()[axis], size);
      }
    }
  }

  for (size_t input = 0; input < types.size(); ++input) {
    ValueType& type = types[input];
    const ValueType& inferred = inference.inputs[input];
    type.dtype = inferred.dtype == DType::unknown ? DType::float32 : inferred.dtype;
    if (!type.shape.has_rank() || std::ranges::count(given, type.name, &ValueType::name) > 0) {
      type.shape = inferred.shape;
    }
    if (!type.shape.has_rank()) {
      throw Error(ErrorCode::invalid_input,
                  fmt::format("the model does not say what shape input '{0}' has: give it, as in "
                              "--shape {0}=1x3",
                              printable(type.name)));
    }
  }
  return types;
}

void set_size(ValueType& type, size_t axis, const Size& size) {
  std::vector<Size> sizes = type.shape.sizes();
  sizes[axis] = size;
  type.shape = std::move(sizes);
}

/// Fills in the sizes that follow from the others, and throws if those conflict.
void settle_sizes(const Graph& graph, InputTypes& types) {
  const InputTypes inferred = graph.infer(types).inputs;
  for (size_t input = 0; input < types.size(); ++input) {
    for (size_t axis = 0; axis < types[input].shape.sizes().size(); ++axis) {
      if (const Size& size = inferred[input].shape.sizes()[axis]; size.is_known()) {
        set_size(types[input], axis, size);
      }
    }
  }
}

/// A table of positions, or the like, fixes the length of an input, perhaps before a stride of 2.
std::set<int64_t> sizes_near_weights(const Graph& graph) {
  constexpr int64_t kLongest = 8192;

  std::set<int64_t> sizes;
  for (int32_t value = 0; std::cmp_less(value, graph.value_count()); ++value) {
    const Tensor weight = graph.constant(value);
    for (const int64_t size : weight&& weight.rank() > 1 ? weight.shape() : Shape()) {
      if (size > 0 && size <= kLongest) {
        sizes.insert({size, 2 * size});
      }
    }
  }
  return sizes;
}

/// Which open sizes of the inputs go together. Exporters leave many unnamed, and where those
/// broadcast, a model takes numbers that it was never meant to.
class KindredSizes {
 public:
  explicit KindredSizes(const Graph& graph) {
    const Inference inference = graph.infer();
    inputs_ = inference.inputs;
    for (const ValueType& value : inference.values) {
      for (const Size& size : value.shape.has_rank() ? value.shape.sizes() : std::vector<Size>()) {
        if (std::string text = to_string(size); text.starts_with("broadcast(")) {
          broadcasts_.insert(std::move(text));
        }
      }
    }
  }

  /// The number that a size's kin have among the `types`, or 1 if one of them is an open batch.
  [[nodiscard]] std::optional<int64_t> number_for(size_t input, size_t axis,
                                                  const InputTypes& types) const {
    const std::string name = name_at(input, axis);
    std::optional<int64_t> number;
    for (size_t other = 0; other < types.size() && !name.empty(); ++other) {
      const std::vector<Size>& sizes = types[other].shape.sizes();
      for (size_t along = 0; along < sizes.size() && other != input; ++along) {
        if (!are_kin(name, name_at(other, along))) {
          continue;
        }
        if (sizes[along].is_known()) {
          return sizes[along].value();
        }
        number = along == 0 ? 1 : number;
      }
    }
    return name.find("batch") != std::string::npos ? 1 : number;
  }

 private:
  /// Nothing unless the size is open.
  [[nodiscard]] std::string name_at(size_t input, size_t axis) const {
    const PartialShape& shape = inputs_[input].shape;
    const bool is_open = shape.has_rank() && !shape.sizes()[axis].is_known();
    return is_open && shape.sizes()[axis] != "?" ? to_string(shape.sizes()[axis]) : "";
  }

  [[nodiscard]] bool are_kin(const std::string& first, const std::string& second) const {
    const auto joins_both = [&](const std::string& text) {
      const auto has = [&text](const std::string& name) {
        return text.starts_with("broadcast(" + name + ",") || text.ends_with(", " + name + ")") ||
               text.find(", " + name + ",") != std::string::npos;
      };
      return has(first) && has(second);
    };
    return first == second || std::ranges::any_of(broadcasts_, joins_both);
  }

  InputTypes inputs_;
  std::set<std::string> broadcasts_;
};

/// The numbers to try for an open size, the likeliest first: a batch of one, an image of 224 by
/// 224, a text of 128 tokens.
std::vector<int64_t> guesses_for(const ValueType& type, size_t axis,
                                 const std::set<int64_t>& weight_sizes) {
  constexpr double kMostElements = 1 << 24;

  const std::vector<Size>& sizes = type.shape.sizes();
  if (axis == 0) {
    return {1, 128, 2};
  }

  const bool is_image = sizes.size() == 4 && (axis == 3 || !sizes[3].is_known()) && axis > 1;
  const bool is_channels = sizes.size() == 4 && axis == 1;
  const int64_t usual = is_image ? 224 : is_channels ? 3 : sizes.size() > 4 ? 32 : 128;
  std::vector<int64_t> guesses = {usual, 256, 512, 1, 16, 48, 64};
  for (const int64_t size : weight_sizes) {
    if (std::ranges::count(guesses, size) == 0) {
      guesses.push_back(size);
    }
  }

  double elements = 1;
  for (const Size& size : sizes) {
    elements *= size.is_known() ? static_cast<double>(size.value()) : 1;
  }
  std::erase_if(guesses, [elements](int64_t guess) {
    return guess > 1 && elements * static_cast<double>(guess) > kMostElements;
  });
  return guesses;
}

/// The types with each guess for their first open size. There are none if no size is open.
std::vector<InputTypes> with_next_size(const InputTypes& types, const KindredSizes& kindred,
                                       const std::set<int64_t>& weight_sizes) {
  const auto open =
      std::ranges::find_if(types, [](const ValueType& type) { return !type.shape.is_known(); });
  if (open == types.end()) {
    return {};
  }

  const std::vector<Size>& sizes = open->shape.sizes();
  const size_t axis = std::ranges::find(sizes, false, &Size::is_known) - sizes.begin();
  std::vector<int64_t> guesses = guesses_for(*open, axis, weight_sizes);
  if (const std::optional<int64_t> kin = kindred.number_for(open - types.begin(), axis, types)) {
    std::erase(guesses, *kin);
    guesses.insert(guesses.begin(), *kin);
  }

  std::vector<InputTypes> choices;
  for (const int64_t guess : guesses) {
    InputTypes& choice = choices.emplace_back(types);
    replace_size(choice, sizes[axis], guess);
    set_size(choice[open - types.begin()], axis, guess);
  }
  return choices;
}

Tensor make_input(const Runtime& runtime, const ValueType& type, int whole, std::mt19937& random) {
  Tensor tensor = Tensor::empty(runtime, type.dtype, type.shape.known());
  std::uniform_real_distribution<float> real(0.5F, 1);
  const bool is_real = sdk::kFloats.contains(type.dtype);
  sdk::visit_dtype<sdk::kAllDTypes>(type.dtype, [&]<typename T>() {
    std::generate_n(static_cast<T*>(tensor.mutable_data()), tensor.count(), [&] {
      return static_cast<T>(is_real ? real(random) : static_cast<float>(whole));
    });
  });
  return tensor;
}

/// The constants that inputs of one integer are tested for, as a sample rate is, by their names.
NamedTensors tested_values(const Graph& graph) {
  NamedTensors values;
  const std::span<const int32_t> inputs = graph.input_values();
  for (size_t index = 0; index < graph.node_count(); ++index) {
    const Graph::Node node = graph.node(index);
    for (size_t side = 0; side < 2 && node.op.name() == "equal"; ++side) {
      const auto found = std::ranges::find(inputs, node.inputs[side]);
      const Tensor constant = graph.constant(node.inputs[1 - side]);
      if (found == inputs.end() || !constant) {
        continue;
      }
      const ValueType& input = graph.inputs()[found - inputs.begin()];
      if (input.shape.is_known() && input.shape.known() == constant.shape() &&
          constant.count() == 1 && input.dtype == constant.dtype() &&
          !sdk::kFloats.contains(input.dtype) && values.find(input.name) == nullptr) {
        values.add(input.name, constant);
      }
    }
  }
  return values;
}

/// A loop may never end on values that it was not meant for.
void attempt_in_time(const Execution& execution, const ModelRun& attempt,
                     const NamedTensors& inputs) {
  constexpr double kLoopSeconds = 10;

  const auto is_loop = [](const Graph::Node& node) { return node.op.name() == "loop"; };
  if (execution.timeout == 0 && !any_node(execution.function.graph(), is_loop)) {
    attempt(inputs, {});
    return;
  }

  const double seconds = execution.timeout == 0 ? kLoopSeconds : execution.timeout;
  try {
    attempt(inputs, {.deadline = deadline_after(seconds)});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) {
      throw;
    }
    throw Error(ErrorCode::cancelled,
                fmt::format("the model did not end within {} s on made inputs: give real ones with "
                            "--input, or more time with --timeout",
                            seconds));
  }
}

}  // namespace

void try_input_types(const Graph& graph, const std::vector<ValueType>& given,
                     const std::function<void(const std::vector<ValueType>&)>& attempt) {
  constexpr int kMostTrials = 1000;
  constexpr std::chrono::seconds kPatience(30);

  const std::set<int64_t> weight_sizes = sizes_near_weights(graph);
  const Clock::time_point start = Clock::now();
  const KindredSizes kindred(graph);

  // By how far down their lists the guesses are, in sum.
  std::multimap<size_t, InputTypes> pending = {{0, declared_with(graph, given)}};
  std::optional<Error> first;
  for (int trial = 0; trial < kMostTrials && !pending.empty(); ++trial) {
    auto next = pending.extract(pending.begin());
    try {
      settle_sizes(graph, next.mapped());
      std::vector<InputTypes> choices = with_next_size(next.mapped(), kindred, weight_sizes);
      if (choices.empty()) {
        attempt(next.mapped());
        return;
      }
      for (size_t place = 0; place < choices.size(); ++place) {
        pending.emplace(next.key() + place, std::move(choices[place]));
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) {
        throw;
      }
      first = first.value_or(error);
    }
    if (first && Clock::now() - start > kPatience) {
      break;
    }
  }
  throw Error(ErrorCode::invalid_input,
              fmt::format("no inputs were found that the model takes: give them with --shape or "
                          "--input\n{}",
                          first ? first->what() : "it has too many open sizes"));
}

NamedTensors try_inputs(const Execution& execution, const ModelRun& attempt) {
  const Graph& graph = execution.function.graph();
  const NamedTensors& given = execution.inputs;
  const auto is_given = [&given](const ValueType& input) {
    return given.find(input.name) != nullptr;
  };
  if (std::ranges::all_of(graph.inputs(), is_given)) {
    attempt(given, {});
    return given;
  }

  InputTypes known = types_of_tensors(given);
  std::ranges::remove_copy_if(execution.shapes, std::back_inserter(known), is_given);

  const NamedTensors tested = tested_values(graph);
  NamedTensors inputs;
  const auto attempt_with = [&](const InputTypes& types, int whole) {
    std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every run gets the same.
    inputs = {};
    for (const ValueType& type : types) {
      const Tensor* chosen = is_given(type) ? given.find(type.name)
                             : whole == 1   ? tested.find(type.name)
                                            : nullptr;
      inputs.add(type.name,
                 chosen != nullptr ? *chosen : make_input(graph.runtime(), type, whole, random));
    }
    attempt_in_time(execution, attempt, inputs);
  };
  try_input_types(graph, known, [&](const InputTypes& types) {
    const auto is_made_whole = [&](const ValueType& type) {
      return !is_given(type) && !sdk::kFloats.contains(type.dtype);
    };
    try {
      attempt_with(types, 1);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input || std::ranges::none_of(types, is_made_whole)) {
        throw;
      }
      attempt_with(types, 0);
    }
  });
  return inputs;
}

std::vector<ValueType> made_among(const NamedTensors& inputs, const Execution& execution) {
  std::vector<ValueType> made = types_of_tensors(inputs);
  std::erase_if(made, [&execution](const ValueType& input) {
    return execution.inputs.find(input.name) != nullptr;
  });
  return made;
}

void list_made_inputs(const std::vector<ValueType>& made, Table& table) {
  // A decoder has dozens of inputs that are alike.
  std::string last;
  int64_t alike = 0;
  for (const ValueType& input : made) {
    const std::string type = type_label(input.dtype, input.shape);
    if (type == last && sdk::kFloats.contains(input.dtype)) {
      ++alike;
    } else {
      table.add({"made input", fmt::format("{}: {}", input.name, type)});
    }
    last = type;
  }
  if (alike > 0) {
    table.add({"", fmt::format("and {} more of such types", alike)});
  }
}

std::vector<ValueType> types_of_tensors(const NamedTensors& tensors) {
  std::vector<ValueType> types;
  for (const auto& [name, tensor] : tensors) {
    types.push_back({name, tensor.dtype(), tensor.shape()});
  }
  return types;
}

}  // namespace tenon::opctl
