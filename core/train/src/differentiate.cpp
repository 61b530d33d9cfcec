#include <algorithm>
#include <tenon/core/runtime.hpp>
#include <tenon/core/text.hpp>
#include <tenon/train/autograd.hpp>
#include <tenon/train/differentiate.hpp>

#include "reject.hpp"
#include "replay.hpp"

namespace tenon {
namespace {

using namespace train;

/// The places of the named ports, or else of all the floating-point ones.
std::vector<size_t> chosen_ports(const std::vector<ValueType>& ports,
                                 const std::vector<std::string>& names, const char* role) {
  std::vector<std::string> all_names;
  std::vector<size_t> floating;
  for (size_t place = 0; place < ports.size(); ++place) {
    all_names.push_back(ports[place].name);
    if (sdk::kFloats.contains(ports[place].dtype)) {
      floating.push_back(place);
    }
  }
  if (names.empty() && floating.empty()) {
    reject("the graph has no floating-point {}", role);
  }

  std::vector<size_t> named;
  for (const std::string& name : names) {
    const size_t place = std::ranges::find(all_names, name) - all_names.begin();
    if (place == ports.size()) {
      reject("the graph has no {} '{}'{}", role, printable(name), did_you_mean(name, all_names));
    }
    if (!sdk::kFloats.contains(ports[place].dtype)) {
      reject("{} '{}' has dtype {}, and so no gradient", role, printable(name),
             name_of(ports[place].dtype));
    }
    if (std::ranges::count(named, place) == 0) {
      named.push_back(place);
    }
  }
  return names.empty() ? floating : named;
}

std::string unused_name(std::string name, const char* ending, std::vector<ValueType>& ports) {
  do {
    name += ending;
  } while (std::ranges::count(ports, name, &ValueType::name) > 0);
  ports.push_back({.name = name});
  return name;
}

}  // namespace

Graph differentiate(const Graph& graph, const DifferentiateOptions& options) {
  const Recording pause(false);
  Inference types = graph.infer();
  GraphBuilder builder(graph.runtime());

  std::vector<Tensor> inputs;
  for (size_t index = 0; index < types.inputs.size(); ++index) {
    const ValueType& declared = graph.inputs()[index];
    inputs.push_back(builder.input(declared.name, types.inputs[index].dtype, declared.shape));
  }

  const std::vector<size_t> chosen_inputs = chosen_ports(types.inputs, options.inputs, "input");
  std::vector<Tensor> variables;
  for (const size_t place : chosen_inputs) {
    attach_grad(variables.emplace_back(inputs[place]));
  }

  const std::vector<Tensor> outputs = replay(graph, inputs, builder);
  for (size_t index = 0; index < outputs.size(); ++index) {
    builder.output(types.outputs[index].name, outputs[index]);
  }

  std::vector<Tensor> results;
  std::vector<Tensor> heads;
  for (const size_t place : chosen_ports(types.outputs, options.outputs, "output")) {
    const Tensor& result = results.emplace_back(outputs[place]);
    if (options.heads) {
      const PartialShape shape = result.partial_shape();
      heads.push_back(builder.input(unused_name(types.outputs[place].name, ".head", types.inputs),
                                    result.dtype(),
                                    shape.is_known() ? shape : PartialShape::unknown()));
    }
  }

  const std::vector<Tensor> found = gradients(results, variables, {.heads = heads});
  for (size_t index = 0; index < found.size(); ++index) {
    const std::string& name = types.inputs[chosen_inputs[index]].name;
    builder.output(unused_name(name, ".grad", types.outputs), found[index]);
  }
  return builder.finish();
}

}  // namespace tenon
