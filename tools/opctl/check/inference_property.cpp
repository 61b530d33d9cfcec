#include <fmt/format.h>

#include <algorithm>

#include "generate/schema_text.hpp"
#include "opctl/check/compare.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/size_expression.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// What a graph declares of an input's shape.
enum class Knowledge : uint8_t {
  sizes,
  own_names,     ///< Each axis has a name of its own.
  shared_names,  ///< Axes of one size have one name.
  nothing,
};

/// A graph of a case that hides some of what is known.
class Disguise {
 public:
  /// `chosen` is said of one input, and `others` of the rest.
  Disguise(const Trial& trial, Constants constants, Knowledge others, size_t input = SIZE_MAX,
           Knowledge chosen = Knowledge::sizes)
      : trial_(trial), form_{.constants = constants} {
    for (size_t index = 0; index < trial.call.inputs.size(); ++index) {
      form_.shapes.push_back(declare(index, index == input ? chosen : others));
    }
  }

  void require_truthful() const {
    const Subject& subject = trial_.subject;
    Inference inference;
    try {
      inference = graph_of(subject.runtime, subject.op, trial_.call, form_).infer();
    } catch (const Error& error) {
      fail("inference fails: " + error.cause());
    }

    for (size_t index = 0; index < trial_.call.inputs.size(); ++index) {
      const std::string name = input_name(subject.schema, index);
      const Operand& actual = trial_.call.inputs[index];
      for (const ValueType& input : inference.inputs) {
        if (input.name == name) {
          require_fit(name, input, {.dtype = actual.dtype, .shape = actual.shape});
        }
      }
    }
    for (size_t index = 0; index < inference.outputs.size(); ++index) {
      require_fit(output_name(subject.schema, index), inference.outputs[index],
                  trial_.outcome.outputs->at(index));
    }
    require_bounded(inference);
  }

 private:
  PartialShape declare(size_t input, Knowledge knowledge) {
    const std::vector<int64_t>& actual = trial_.call.inputs[input].shape;
    if (knowledge == Knowledge::sizes || knowledge == Knowledge::nothing) {
      return knowledge == Knowledge::sizes ? Shape(actual) : PartialShape::unknown();
    }

    std::vector<Size> sizes;
    for (const int64_t size : actual) {
      const std::string name = knowledge == Knowledge::own_names
                                   ? fmt::format("s{}_{}", input, sizes.size())
                                   : fmt::format("n{}", size);
      values_[name] = size;
      sizes.emplace_back(name);
    }
    return sizes;
  }

  void require_fit(const std::string& name, const ValueType& inferred, const Array& actual) const {
    bool fits = inferred.dtype == actual.dtype;
    if (inferred.shape.has_rank()) {
      const std::vector<Size>& sizes = inferred.shape.sizes();
      fits = fits && std::ssize(sizes) == actual.shape.rank();
      for (int64_t axis = 0; fits && axis < actual.shape.rank(); ++axis) {
        fits = evaluate(sizes[axis], values_).value_or(actual.shape[axis]) == actual.shape[axis];
      }
    }
    if (!fits) {
      fail(fmt::format("{} is inferred to be {} {}, but is {}", name, name_of(inferred.dtype),
                       to_string(inferred.shape), actual.type_text()));
    }
  }

  /// Each size that depends on data keeps to its bound, and is the same wherever it stands.
  void require_bounded(const Inference& inference) const {
    std::map<std::string, int64_t> found;
    for (size_t output = 0; output < inference.outputs.size(); ++output) {
      const PartialShape& shape = inference.outputs[output].shape;
      for (size_t axis = 0; shape.has_rank() && axis < shape.sizes().size(); ++axis) {
        const auto bound = inference.upper_bounds.find(to_string(shape.sizes()[axis]));
        if (bound == inference.upper_bounds.end()) {
          continue;
        }

        const int64_t size = trial_.outcome.outputs->at(output).shape[axis];
        const int64_t first = found.emplace(bound->first, size).first->second;
        if (size > bound->second || size != first) {
          fail(fmt::format("axis {} of {} has size {}, but the shape hook states {}", axis,
                           output_name(trial_.subject.schema, output), size,
                           size == first ? fmt::format("a bound of {}", bound->second)
                                         : fmt::format("the same size where there are {}", first)));
        }
      }
    }
  }

  [[noreturn]] void fail(const std::string& message) const {
    const Schema& schema = trial_.subject.schema;
    std::vector<std::string> declared;
    for (size_t index = 0; index < form_.shapes.size(); ++index) {
      const bool is_contents = slot_of(schema, index).contents;
      if (trial_.call.inputs[index] && (!is_contents || form_.constants == Constants::none)) {
        declared.push_back(fmt::format("{} of {}{}", input_name(schema, index),
                                       to_string(form_.shapes[index]),
                                       is_contents ? " with unknown elements" : ""));
      }
    }
    throw Violation("inference", fmt::format("given {}, {}", joined(declared), message));
  }

  const Trial& trial_;
  GraphForm form_;
  SizeValues values_;
};

}  // namespace

bool check_inference(Trial& trial) {
  // Inference sees no layout, so such a case tells it nothing new.
  const auto is_dense = [](const Operand& input) { return input.layout == Layout::dense; };
  if (!trial.outcome.outputs || !std::ranges::all_of(trial.call.inputs, is_dense)) {
    return false;
  }

  const std::vector<size_t> data = data_inputs(trial.subject.schema, trial.call);
  const bool has_contents =
      std::ranges::any_of(trial.subject.schema.inputs, std::identity(), &Slot::contents);
  for (const Knowledge knowledge :
       {Knowledge::sizes, Knowledge::own_names, Knowledge::shared_names, Knowledge::nothing}) {
    Disguise(trial, Constants::contents, knowledge).require_truthful();
    if (has_contents) {
      Disguise(trial, Constants::none, knowledge).require_truthful();
    }
  }

  for (const size_t input : data.size() > 1 ? data : std::vector<size_t>()) {
    for (const Knowledge knowledge : {Knowledge::own_names, Knowledge::nothing}) {
      Disguise(trial, Constants::contents, Knowledge::sizes, input, knowledge).require_truthful();
    }
  }
  return true;
}

}  // namespace tenon::opctl::check
