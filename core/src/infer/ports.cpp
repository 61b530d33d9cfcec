#include "infer/ports.hpp"

#include <map>
#include <unordered_map>

#include "base/strings.hpp"

namespace tenon::detail {
namespace {

/// Whether the two can be shapes of one tensor, whatever their names stand for.
bool are_compatible(const PartialShape& first, const PartialShape& second) {
  return !first.has_rank() || !second.has_rank() ||
         std::ranges::equal(first.sizes(), second.sizes(), [](const Size& one, const Size& other) {
           return !one.is_known() || !other.is_known() || one == other;
         });
}

/// What is given, with the declared number for each size that it leaves unknown.
PartialShape completed_shape(const PartialShape& declared, const PartialShape& given) {
  if (!given.has_rank()) {
    return declared;
  }
  if (!declared.has_rank() || !are_compatible(declared, given)) {
    return given;
  }

  std::vector<Size> sizes = given.sizes();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = declared.sizes()[axis].is_known() ? declared.sizes()[axis] : sizes[axis];
  }
  return sizes;
}

}  // namespace

void check_input_dtype(const ValueType& declared, DType given) {
  if (declared.dtype != DType::unknown && declared.dtype != given) {
    reject(
        "input {0} must be {1}, but is {2}: convert it first, as with astype(\"{1}\") in Python "
        "or the operator cast",
        quote(declared.name), name_of(declared.dtype), name_of(given));
  }
}

void check_output_dtype(const ValueType& declared, DType inferred) {
  if (declared.dtype != DType::unknown && inferred != DType::unknown &&
      declared.dtype != inferred) {
    reject("output {} is declared as {}, but is {}", quote(declared.name), name_of(declared.dtype),
           name_of(inferred));
  }
}

std::vector<ValueType> complete_input_types(const GraphBody& graph,
                                            const std::vector<ValueType>& given) {
  std::unordered_map<std::string_view, size_t> places;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    places.emplace(graph.inputs[input].name, input);
  }

  std::vector<ValueType> types = graph.inputs;
  for (const ValueType& type : given) {
    const auto place = places.extract(type.name);
    if (place.empty()) {
      graph.reject_input_name(type.name);
    }
    ValueType& completed = types[place.mapped()];
    completed.dtype = type.dtype == DType::unknown ? completed.dtype : type.dtype;
    completed.shape = completed_shape(completed.shape, type.shape);
  }
  return types;
}

std::vector<ValueType> usual_input_types(const GraphBody& graph,
                                         const std::vector<ValueType>& given) {
  std::vector<ValueType> types = complete_input_types(graph, given);
  for (size_t input = 0; input < types.size(); ++input) {
    if (!types[input].shape.has_rank() || types[input].shape != graph.inputs[input].shape) {
      continue;
    }

    std::vector<Size> sizes = types[input].shape.sizes();
    for (Size& size : sizes) {
      const auto usual = graph.usual_sizes.find(to_string(size));
      size = usual == graph.usual_sizes.end() || size.is_known() ? size : Size(usual->second);
    }
    types[input].shape = std::move(sizes);
  }
  return types;
}

void require_whole_type(const ValueType& type) {
  if (type.dtype == DType::unknown || !type.shape.is_known()) {
    reject("a plan needs the whole type of input {}, which is {}", quote(type.name),
           type_text(type.dtype, type.shape));
  }
}

void check_input_types(const GraphBody& graph, const std::vector<ValueType>& types,
                       std::vector<std::string>& warnings) {
  std::map<std::string, std::pair<int64_t, const std::string*>> numbers;
  for (size_t input = 0; input < types.size(); ++input) {
    const ValueType& declared = graph.inputs[input];
    const PartialShape& shape = types[input].shape;
    check_input_dtype(declared, types[input].dtype);
    if (!are_compatible(declared.shape, shape)) {
      reject("input {} must have the shape {}, but has {}", quote(declared.name),
             to_string(declared.shape), to_string(shape));
    }

    for (size_t axis = 0; declared.shape.has_rank() && axis < shape.sizes().size(); ++axis) {
      const Size& name = declared.shape.sizes()[axis];
      if (name.is_known() || name == "?" || !shape.sizes()[axis].is_known()) {
        continue;
      }

      const int64_t number = shape.sizes()[axis].value();
      const auto [first, source] =
          numbers.try_emplace(to_string(name), number, &declared.name).first->second;
      if (first != number) {
        warnings.push_back(format("the size {} is {} in input {}, but {} in input {}",
                                  quote(to_string(name)), first, quote(*source), number,
                                  quote(declared.name)));
        if (!graph.is_imported) {
          reject("{}", warnings.back());
        }
      }
    }
  }
}

void check_output_types(const GraphBody& graph, Inferrer& inferrer,
                        std::vector<std::string>& warnings) {
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const ValueType& declared = graph.outputs[output];
    const int32_t value = graph.output_values[output];
    check_output_dtype(declared, static_cast<DType>(inferrer.fact(value).dtype));

    const PartialShape inferred = inferrer.shape_of(value);
    if (!are_compatible(declared.shape, inferred)) {
      warnings.push_back(format("output {} is declared with the shape {}, but has {}",
                                quote(declared.name), to_string(declared.shape),
                                to_string(inferred)));
    }
  }
}

void infer_node_dtypes(const GraphBody& graph, const GraphNode& node,
                       std::vector<TenonDType>& dtypes) {
  SmallVector<TenonTensor> headers(node.inputs.size());
  SmallVector<const TenonTensor*> inputs(node.inputs.size(), nullptr);
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (node.inputs[input] != Graph::kAbsent) {
      headers[input] = type_header(dtypes[node.inputs[input]], TENON_RANK_UNKNOWN, nullptr);
      inputs[input] = &headers[input];
    }
  }

  AbstractCall call(*node.op, node.attributes->slots(), span_of(inputs), node.output_count);
  try {
    call.infer_dtypes();
  } catch (...) {
    CallSite site{.op = node.op, .node = node.name};
    for (const int32_t value : node.inputs) {
      CallSite::Input& input = site.inputs.emplace_back();
      if (value != Graph::kAbsent) {
        input.type = name_of(static_cast<DType>(dtypes[value]));
        input.origin = graph.origin_of(value);
      }
    }
    rethrow_at(site);
  }

  for (int output = 0; output < node.output_count; ++output) {
    dtypes[node.first_output + output] = call.output(output).dtype;
  }
}

}  // namespace tenon::detail
