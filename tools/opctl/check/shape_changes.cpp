#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tenon/sdk/tensor_view.hpp>

#include "opctl/check/call_graph.hpp"
#include "opctl/check/changes.hpp"

namespace tenon::opctl::check {
namespace {

Edit set_sizes(const std::vector<Axis>& axes, int64_t size) {
  return [=](Case& call) {
    for (const Axis axis : axes) {
      call.inputs[axis.input].shape[axis.index] = size;
    }
  };
}

/// Sets one size, and those that inference finds to be equal to it.
void set_unified_sizes(const Subject& subject, Case& call, Axis axis, int64_t size) {
  const std::vector<size_t> inputs = data_inputs(subject.schema, call);
  GraphForm form;
  form.shapes.resize(call.inputs.size());
  for (const size_t input : inputs) {
    std::vector<Size> sizes;
    for (int64_t index = 0; index < call.inputs[input].rank(); ++index) {
      const bool is_chosen = input == axis.input && index == axis.index;
      sizes.push_back(is_chosen ? Size(size) : Size(fmt::format("s{}_{}", input, index)));
    }
    form.shapes[input] = sizes;
  }

  Inference inference;
  try {
    inference = graph_of(subject.runtime, subject.op, call, form).infer();
  } catch (const Error&) {
    inference.inputs.clear();
  }

  call.inputs[axis.input].shape[axis.index] = size;
  for (size_t place = 0; place < inference.inputs.size(); ++place) {
    std::vector<int64_t>& shape = call.inputs[inputs[place]].shape;
    for (size_t index = 0; index < shape.size(); ++index) {
      const Size& found = inference.inputs[place].shape.sizes()[index];
      shape[index] = found.is_known() ? found.value() : shape[index];
    }
  }
}

using Reshaping = void (*)(std::vector<int64_t>& shape);

Edit reshaped(const std::vector<size_t>& inputs, Reshaping reshaping) {
  return [=](Case& call) {
    for (const size_t input : inputs) {
      reshaping(call.inputs[input].shape);
    }
  };
}

constexpr std::array<Reshaping, 6> kReshapings = {
    [](std::vector<int64_t>& shape) { shape = {sdk::product(shape)}; },
    [](std::vector<int64_t>& shape) { shape.clear(); },
    [](std::vector<int64_t>& shape) { shape.insert(shape.begin(), 2); },
    [](std::vector<int64_t>& shape) { shape.push_back(3); },
    [](std::vector<int64_t>& shape) { shape.erase(shape.begin(), shape.begin() + !shape.empty()); },
    [](std::vector<int64_t>& shape) { shape.erase(shape.end() - !shape.empty(), shape.end()); },
};

}  // namespace

std::vector<Axis> axes_of(const Schema& schema, const Case& call) {
  std::vector<Axis> axes;
  for (const size_t input : data_inputs(schema, call)) {
    for (int64_t index = 0; index < call.inputs[input].rank(); ++index) {
      axes.push_back({input, index});
    }
  }
  return axes;
}

Change resizing(const Subject& subject, const Case& call, Axis axis, int64_t size) {
  const auto size_of = [&](Axis other) { return call.inputs[other.input].shape[other.index]; };
  const auto from_end = [&](Axis other) { return call.inputs[other.input].rank() - other.index; };

  // The axes that may have to follow: those that have the same size now.
  std::vector<Axis> equal = axes_of(subject.schema, call);
  std::erase_if(equal, [&](Axis other) { return size_of(other) != size_of(axis); });
  std::vector<Axis> trailing = equal;
  std::erase_if(trailing, [&](Axis other) { return from_end(other) != from_end(axis); });
  std::vector<Axis> leading = equal;
  std::erase_if(leading, [&](Axis other) { return other.index != axis.index; });

  Change change = {set_sizes({axis}, size)};
  if (equal.size() > 1) {
    change.insert(change.end(), {set_sizes(trailing, size),
                                 [&subject, axis, size](Case& next) {
                                   set_unified_sizes(subject, next, axis, size);
                                 },
                                 set_sizes(leading, size), set_sizes(equal, size)});
    for (const Axis other : equal) {
      change.push_back(set_sizes({axis, other}, size));
    }
  }
  return change;
}

Changes scaling_changes(const Schema& schema, const Case& call) {
  constexpr int64_t kLongestAxis = 256;

  const std::vector<size_t> inputs = data_inputs(schema, call);
  Changes changes;
  for (const int64_t factor : {2, 3, 16}) {
    Change& change = changes.emplace_back();

    // After the first input, the axis may come last, first, or last in a matrix alone.
    for (const int64_t least_rank : {1, 2}) {
      for (const bool is_last : {true, false}) {
        change.emplace_back([=](Case& next) {
          for (const size_t input : inputs) {
            std::vector<int64_t>& shape = next.inputs[input].shape;
            if (std::ssize(shape) >= least_rank) {
              int64_t& size = is_last || input == inputs.front() ? shape.back() : shape.front();
              size *= size * factor <= kLongestAxis ? factor : 1;
            }
          }
        });
      }
    }
  }
  return changes;
}

Changes rank_changes(const Schema& schema, const Case& call) {
  const std::vector<size_t> inputs = data_inputs(schema, call);
  int64_t highest = 0;
  for (const size_t input : inputs) {
    highest = std::max(highest, call.inputs[input].rank());
  }
  std::vector<size_t> tallest = inputs;
  std::erase_if(tallest, [&](size_t input) { return call.inputs[input].rank() < highest; });

  Changes changes;
  for (const Reshaping reshaping : kReshapings) {
    changes.push_back({reshaped(inputs, reshaping), reshaped(tallest, reshaping)});
    for (const size_t input : inputs) {
      changes.push_back({reshaped({input}, reshaping)});
    }
  }
  return changes;
}

}  // namespace tenon::opctl::check
