#include "infer/subgraph.hpp"

#include <unordered_map>

#include "base/strings.hpp"
#include "infer/inferrer.hpp"
#include "infer/ports.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

void infer_dtypes(const TenonGraph& graph, const TenonDType* inputs, TenonDType* outputs) {
  std::vector<TenonDType> dtypes(graph.values.size(), TENON_DTYPE_UNKNOWN);
  for (size_t value = 0; value < dtypes.size(); ++value) {
    if (const TensorState* constant = Access::state(graph.values[value].constant)) {
      dtypes[value] = constant->dtype;
    }
  }
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    if (!is_dtype(inputs[input])) {
      blame_plugin("it gives input {} of a subgraph no dtype", input);
    }
    check_input_dtype(graph.inputs[input], static_cast<DType>(inputs[input]));
    dtypes[graph.input_values[input]] = inputs[input];
  }

  for (const GraphNode& node : graph.nodes) {
    infer_node_dtypes(graph, node, dtypes);
  }
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    outputs[output] = dtypes[graph.output_values[output]];
    check_output_dtype(graph.outputs[output], static_cast<DType>(outputs[output]));
  }
}

/// Carries dims into a subgraph's own store and back, so that nothing learnt there binds outside.
class Crossing {
 public:
  Crossing(DimStore& outer, DimStore& inner) : outer_(outer), inner_(inner) {}

  TenonDim enter(TenonDim dim) {
    if (is_known(dim) || dim == TENON_DIM_UNKNOWN) {
      return dim;
    }
    const auto [entry, is_new] = entered_.try_emplace(dim);
    if (is_new) {
      entry->second =
          inner_.make_symbol(outer_.text(dim), DimStore::Origin::named_input, outer_.bounds(dim));
      sources_[entry->second] = dim;
    }
    return entry->second;
  }

  TenonDim leave(TenonDim dim) {
    return inner_.translate(dim, outer_, [this](TenonDim symbol) {
      const auto source = sources_.find(symbol);
      return source == sources_.end() ? TENON_DIM_UNKNOWN : source->second;
    });
  }

 private:
  DimStore& outer_;
  DimStore& inner_;
  std::unordered_map<TenonDim, TenonDim> entered_;
  std::unordered_map<TenonDim, TenonDim> sources_;
};

Fact entering_fact(const TenonTensor& type, const void* contents, Crossing& crossing) {
  check_rank(type.rank);
  Fact fact{.dtype = type.dtype, .rank = type.rank};
  for (const TenonDim dim : sizes_of(type)) {
    fact.dims.push_back(crossing.enter(dim));
  }
  if (contents != nullptr && is_small_integers(type)) {
    fact.contents.emplace();
    for (const TenonDim element :
         Sizes(static_cast<const TenonDim*>(contents), checked_product(sizes_of(type)))) {
      fact.contents->push_back(crossing.enter(element));
    }
  }
  return fact;
}

bool infer_shapes(const TenonGraph& graph, const TenonOperands& operands,
                  const void* const* contents, bool surely_runs) {
  if (operands.input_count != std::ssize(graph.inputs) ||
      operands.output_count != std::ssize(graph.outputs)) {
    reject("a subgraph has {} and {}, but is used with {} and {}",
           count_of(graph.inputs.size(), "input"), count_of(graph.outputs.size(), "output"),
           operands.input_count, operands.output_count);
  }

  Inferrer inferrer(graph);
  Crossing crossing(DimStore::current(), inferrer.dims());
  for (int input = 0; input < operands.input_count; ++input) {
    const void* elements = contents == nullptr ? nullptr : contents[input];
    inferrer.set_input(input, entering_fact(*operands.inputs[input], elements, crossing));
  }

  try {
    inferrer.run();
  } catch (const Error& error) {
    if (surely_runs || error.code() != ErrorCode::invalid_input) {
      throw;
    }
    return false;
  }

  for (int output = 0; output < operands.output_count; ++output) {
    const Fact fact = inferrer.fact(graph.output_values[output]);
    operands.outputs[output]->rank = fact.rank;
    std::ranges::transform(fact.dims, operands.outputs[output]->shape,
                           [&crossing](TenonDim dim) { return crossing.leave(dim); });
  }
  return true;
}

}  // namespace

void connect_subgraph_functions(TenonHost& host) {
  host.graph_arity = [](const TenonGraph* graph, int32_t* input_count, int32_t* output_count) {
    *input_count = static_cast<int32_t>(graph->inputs.size());
    *output_count = static_cast<int32_t>(graph->outputs.size());
  };
  host.infer_graph_dtypes = [](TenonDTypeCall* call, const TenonGraph* graph,
                               const TenonDType* inputs, TenonDType* outputs) {
    return Context::of(call->context).serve([&] { infer_dtypes(*graph, inputs, outputs); });
  };
  host.infer_graph_shapes = [](TenonShapeCall* call, const TenonGraph* graph,
                               const TenonOperands* operands, const void* const* contents,
                               uint32_t surely_runs) {
    return Context::of(call->context).serve([&] {
      return infer_shapes(*graph, read_struct(operands), contents, surely_runs != 0);
    });
  };
}

}  // namespace tenon::detail
