#include <algorithm>
#include <cmath>
#include <numeric>

#include "opctl/check/changes.hpp"
#include "opctl/check/filling.hpp"

namespace tenon::opctl::check {
namespace {

/// Gives a dtype to those of the inputs whose slots take it.
Edit retyped(const Schema& schema, const std::vector<size_t>& inputs, DType dtype) {
  return [&schema, inputs, dtype](Case& call) {
    for (const size_t index : inputs) {
      Operand& input = call.inputs[index];
      if (!input || !slot_of(schema, index).dtypes.contains(dtype)) {
        continue;
      }
      input.dtype = dtype;
      for (Number& element : input.elements) {
        if (!holds(dtype, element)) {
          element = std::isnan(element)
                        ? 0
                        : std::clamp(std::trunc(element), lowest_of(dtype), highest_of(dtype));
        }
      }
    }
  };
}

Edit laid_out(const std::vector<size_t>& inputs, size_t layout) {
  return [=](Case& call) {
    for (const size_t index : inputs) {
      call.inputs[index].layout = static_cast<Layout>(layout);
    }
  };
}

std::vector<size_t> present_inputs(const Case& call) {
  std::vector<size_t> indices(call.inputs.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::erase_if(indices, [&](size_t index) { return !call.inputs[index]; });
  return indices;
}

/// A dtype for a new input: that of another input if the slot takes it.
DType likely_dtype(const Slot& slot, const Case& call) {
  std::vector<DType> dtypes = {DType::float32, DType::int64};
  if (!call.inputs.empty() && !slot.contents && !takes_indices(slot)) {
    dtypes.insert(dtypes.begin(), call.inputs.front().dtype);
  }
  dtypes.insert(dtypes.end(), sdk::kDTypes.begin(), sdk::kDTypes.end());
  const auto found =
      std::ranges::find_if(dtypes, [&](DType dtype) { return slot.dtypes.contains(dtype); });
  return found == dtypes.end() ? DType::float32 : *found;
}

/// Guesses at an absent input: the shapes of the others, vectors of their sizes, and a scalar.
Change supplying(const Schema& schema, const Case& call, size_t index) {
  const Slot& slot = slot_of(schema, index);
  std::vector<std::vector<int64_t>> shapes;
  for (const size_t other : present_inputs(call)) {
    const Operand& input = call.inputs[other];
    if (slot_of(schema, other).contents == slot.contents) {
      shapes.push_back(input.shape);
    }
    for (const int64_t size : slot.contents ? std::vector{input.rank()} : input.shape) {
      shapes.push_back({size});
    }
  }
  shapes.insert(shapes.end(), {{1}, {}, {2}});

  Change change;
  const DType dtype = likely_dtype(slot, call);
  for (const std::vector<int64_t>& shape : shapes) {
    for (const Number element : {1, 0}) {
      Operand guess{dtype, shape, {element}};
      guess.elements.resize(slot.contents ? guess.count() : 1, element);
      change.emplace_back([index, guess](Case& next) {
        next.inputs.resize(std::max(next.inputs.size(), index + 1));
        next.inputs[index] = guess;
      });
    }
  }
  return change;
}

}  // namespace

Changes joint_dtype_changes(const Schema& schema, const Case& call) {
  const std::vector<size_t> data = data_inputs(schema, call);
  std::vector<size_t> alike = present_inputs(call);
  const DType leading = alike.empty() ? DType::unknown : call.inputs[alike.back()].dtype;
  std::erase_if(alike, [&](size_t index) { return call.inputs[index].dtype != leading; });

  Changes changes;
  for (const DType dtype : sdk::kDTypes) {
    changes.push_back({retyped(schema, data, dtype), retyped(schema, alike, dtype)});
  }
  return changes;
}

Changes single_dtype_changes(const Schema& schema, const Case& call) {
  Changes changes;
  for (const size_t index : present_inputs(call)) {
    for (const DType dtype : sdk::kDTypes) {
      changes.push_back({retyped(schema, {index}, dtype)});
    }
  }
  return changes;
}

Changes joint_layout_changes(const Schema& /*schema*/, const Case& call) {
  Changes changes;
  for (size_t layout = 0; layout < kLayoutNames.size(); ++layout) {
    changes.push_back({laid_out(present_inputs(call), layout)});
  }
  return changes;
}

Changes single_layout_changes(const Schema& /*schema*/, const Case& call) {
  Changes changes;
  for (const size_t index : present_inputs(call)) {
    for (size_t layout = 0; layout < kLayoutNames.size(); ++layout) {
      changes.push_back({laid_out({index}, layout)});
    }
  }
  return changes;
}

Changes presence_changes(const Schema& schema, const Case& call) {
  Changes changes;
  const size_t fixed = fixed_input_count(schema);
  for (size_t index = 0; index < fixed; ++index) {
    if (!call.inputs[index]) {
      changes.push_back(supplying(schema, call, index));
    } else if (schema.inputs[index].optional) {
      changes.push_back({[index](Case& next) { next.inputs[index] = {}; }});
    }
  }

  if (fixed < schema.inputs.size()) {
    changes.push_back(supplying(schema, call, call.inputs.size()));
  }
  if (fixed < call.inputs.size()) {
    changes.push_back({[](Case& next) { next.inputs.pop_back(); }});
  }

  for (int count = 1; count <= std::ssize(schema.outputs); ++count) {
    if (schema.outputs[count - 1].optional) {
      changes.push_back({[count](Case& next) { next.output_count = count; }});
    }
  }
  if (call.output_count) {
    changes.push_back({[](Case& next) { next.output_count.reset(); }});
  }
  return changes;
}

}  // namespace tenon::opctl::check
