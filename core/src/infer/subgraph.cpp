#include "infer/subgraph.hpp"

#include <map>
#include <unordered_map>

#include "base/strings.hpp"
#include "infer/inferrer.hpp"
#include "infer/ports.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

std::vector<TenonDType> output_dtypes(const TenonGraph& graph, const TenonDType* inputs) {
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

  std::vector<TenonDType> outputs;
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    outputs.push_back(dtypes[graph.output_values[output]]);
    check_output_dtype(graph.outputs[output], static_cast<DType>(outputs.back()));
  }
  return outputs;
}

void infer_dtypes(const TenonGraph& graph, const TenonDType* inputs, TenonDType* outputs) {
  const Digest key = Digest().add_bytes(inputs, graph.inputs.size() * sizeof(TenonDType));
  const auto infer = [&] {
    auto facts = std::make_shared<SubgraphFacts>();
    facts->dtypes = output_dtypes(graph, inputs);
    return facts;
  };
  std::ranges::copy(graph.facts().get(key, infer)->dtypes, outputs);
}

/// The inputs of a subgraph, as the hook that infers it knows them. Their symbols are numbered in
/// the order of their appearance, so that other symbols in the same places share one inference.
class Arguments {
 public:
  Arguments(const TenonOperands& operands, const void* const* contents) {
    for (int input = 0; input < operands.input_count; ++input) {
      const TenonTensor& type = *operands.inputs[input];
      check_rank(type.rank);
      Fact& fact = facts_.emplace_back(Fact::of(type));
      key_.add(type.dtype).add(type.rank);
      add_dims(span_of(fact.dims));

      if (contents != nullptr && contents[input] != nullptr && is_small_integers(type)) {
        const auto* first = static_cast<const TenonDim*>(contents[input]);
        key_.add_text("contents");
        add_dims(fact.contents.emplace(first, first + checked_product(sizes_of(type))));
      }
    }
  }

  [[nodiscard]] const Digest& key() const { return key_; }

  /// Sets the inputs, with symbols of the inferrer's own, so that nothing learnt there binds
  /// outside. Gives those symbols.
  std::vector<TenonDim> enter(Inferrer& inferrer) const {
    std::vector<TenonDim> symbols;
    symbols.reserve(symbolic_.size());
    for (const TenonDim dim : symbolic_) {
      symbols.push_back(inferrer.dims().make_symbol(outer_.text(dim), DimStore::Origin::named_input,
                                                    outer_.bounds(dim)));
    }

    const auto entered = [&](TenonDim dim) {
      return places_.contains(dim) ? symbols[places_.at(dim)] : dim;
    };
    for (size_t input = 0; input < facts_.size(); ++input) {
      Fact fact = facts_[input];
      std::ranges::transform(fact.dims, fact.dims.begin(), entered);
      if (fact.contents) {
        std::ranges::transform(*fact.contents, fact.contents->begin(), entered);
      }
      inferrer.set_input(input, std::move(fact));
    }
    return symbols;
  }

  /// A dim of the subgraph in terms of the symbols outside.
  [[nodiscard]] TenonDim leave(const SubgraphFacts& inner, TenonDim dim) const {
    return inner.dims.translate(dim, outer_, [&](TenonDim symbol) {
      const auto found = std::ranges::find(inner.symbols, symbol);
      return found == inner.symbols.end() ? TENON_DIM_UNKNOWN
                                          : symbolic_[found - inner.symbols.begin()];
    });
  }

 private:
  void add_dims(Sizes dims) {
    for (const TenonDim dim : dims) {
      if (!is_symbolic(dim)) {
        key_.add(dim);
        continue;
      }

      const auto [place, is_new] = places_.try_emplace(dim, symbolic_.size());
      if (is_new) {
        symbolic_.push_back(dim);
      }
      const Interval bounds = outer_.bounds(dim);
      key_.add(TENON_DIM_UNKNOWN + 1).add(place->second).add(bounds.lowest).add(bounds.highest);
    }
  }

  DimStore& outer_ = DimStore::current();
  std::vector<Fact> facts_;
  std::vector<TenonDim> symbolic_;
  std::unordered_map<TenonDim, size_t> places_;
  Digest key_;
};

/// Counts the inferences of each subgraph, for as long as one is under way on this thread. Bodies
/// that capture the states of the loops around them meet each both as it starts and generalised, so
/// the number of different inputs can double with each level.
class Effort {
 public:
  explicit Effort(const TenonGraph& graph) {
    ++depth_;
    ++counts_[&graph];
  }

  Effort(const Effort&) = delete;
  Effort& operator=(const Effort&) = delete;

  ~Effort() {
    if (--depth_ == 0) {
      counts_.clear();
    }
  }

  static bool is_spent_on(const TenonGraph& graph) {
    constexpr int kMostInferences = 16;
    const auto count = counts_.find(&graph);
    return count != counts_.end() && count->second >= kMostInferences;
  }

 private:
  static inline thread_local int depth_ = 0;
  static inline thread_local std::map<const TenonGraph*, int> counts_;
};

std::shared_ptr<const SubgraphFacts> infer_outputs(const TenonGraph& graph,
                                                   const Arguments& arguments, bool surely_runs) {
  auto facts = std::make_shared<SubgraphFacts>();
  const Effort effort(graph);
  Inferrer inferrer(graph, Inferrer::Guesses::refused);
  facts->symbols = arguments.enter(inferrer);
  try {
    inferrer.run();
  } catch (const Error& error) {
    if (surely_runs || error.code() != ErrorCode::invalid_input) {
      throw;
    }
    return facts;
  }

  for (const int32_t output : graph.output_values) {
    const Fact fact = inferrer.fact(output);
    auto& shape = facts->shapes.emplace_back();
    if (fact.rank != TENON_RANK_UNKNOWN) {
      shape.emplace(fact.dims.begin(), fact.dims.end());
    }
  }
  facts->dims = std::move(inferrer.dims());
  return facts;
}

std::shared_ptr<const SubgraphFacts> facts_for(const TenonGraph& graph, const Arguments& arguments,
                                               bool surely_runs) {
  return graph.facts().get(Digest(arguments.key()).add_text(surely_runs ? "runs" : "may run"),
                           [&] { return infer_outputs(graph, arguments, surely_runs); });
}

bool infer_shapes(const TenonGraph& graph, const TenonOperands& operands,
                  const void* const* contents, bool surely_runs) {
  if (operands.input_count != std::ssize(graph.inputs) ||
      operands.output_count != std::ssize(graph.outputs)) {
    reject("a subgraph has {} and {}, but is used with {} and {}",
           count_of(graph.inputs.size(), "input"), count_of(graph.outputs.size(), "output"),
           operands.input_count, operands.output_count);
  }

  const auto is_known_whole = [](const TenonTensor* input) { return is_concrete(*input); };
  if (Effort::is_spent_on(graph) && !std::ranges::all_of(inputs_of(operands), is_known_whole)) {
    for (TenonTensor* output : outputs_of(operands)) {
      output->rank = TENON_RANK_UNKNOWN;
    }
    return true;
  }

  const Arguments arguments(operands, contents);
  const std::shared_ptr<const SubgraphFacts> inner = facts_for(graph, arguments, surely_runs);
  for (size_t output = 0; output < inner->shapes.size(); ++output) {
    TenonTensor& type = *operands.outputs[output];
    type.rank = TENON_RANK_UNKNOWN;
    if (const auto& shape = inner->shapes[output]) {
      type.rank = static_cast<int32_t>(shape->size());
      std::ranges::transform(*shape, type.shape,
                             [&](TenonDim dim) { return arguments.leave(*inner, dim); });
    }
  }
  return inner->shapes.size() == graph.outputs.size();
}

}  // namespace

void check_subgraph(const TenonGraph& graph, Inputs inputs) {
  facts_for(graph, Arguments(make_operands({}, inputs, {}), nullptr), true);
}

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
