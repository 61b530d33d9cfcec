#include "io/export.hpp"

#include <deque>
#include <numeric>

#include "base/strings.hpp"
#include "dispatch/expand.hpp"
#include "infer/inferrer.hpp"
#include "tensor/tensor_state.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

/// An inferred graph in the form that the ABI shows it in. A value's handle is its number plus 1.
class ShownGraph final : public TenonBuilder {
 public:
  ShownGraph(Context& context, const Graph& graph)
      : TenonBuilder(context), graph_(graph), body_(Access::state(graph_)) {
    Inferrer inferrer(body_);
    inferrer.run(body_.inputs);

    for (int32_t value = 0; value < std::ssize(body_.values); ++value) {
      Fact& fact = facts_.emplace_back(inferrer.fact(value));
      std::ranges::replace_if(fact.dims, std::not_fn(is_known), TENON_DIM_UNKNOWN);
      const TensorState* constant =
          Access::state(constants_.emplace_back(with_elements(body_.values[value].constant)));
      types_.push_back(constant != nullptr ? TenonTensor(*constant) : fact.header());
    }
    for (const GraphNode& node : body_.nodes) {
      add_shown(node);
    }

    view = {.struct_size = sizeof(TenonGraphView),
            .input_count = static_cast<int32_t>(body_.inputs.size()),
            .output_count = static_cast<int32_t>(body_.outputs.size()),
            .node_count = static_cast<int32_t>(node_pointers_.size()),
            .builder = this,
            .inputs = ports_for(body_.inputs, body_.input_values, inferrer),
            .input_values = handles_for(body_.input_values).data(),
            .outputs = ports_for(body_.outputs, body_.output_values, inferrer),
            .output_values = handles_for(body_.output_values).data(),
            .nodes = node_pointers_.data()};
  }

  void add_node(const NodeRequest& /*node*/, std::span<TenonValue> /*outputs*/) override {
    blame_plugin("a writer cannot add a node");
  }

  TenonValue add_constant(Tensor /*tensor*/) override {
    blame_plugin("a writer cannot add a constant");
  }

  const TenonTensor* describe(TenonValue value) override {
    return value == 0 || value > types_.size() ? nullptr : &types_[value - 1];
  }

  const TenonTensor* read(TenonValue value) override {
    return Access::state(constants_[value - 1]);
  }

  TenonGraphView view{};

 private:
  struct ShownPort {
    std::vector<std::string> names;
    std::vector<const char*> name_pointers;
    TenonPort raw;
  };

  std::vector<TenonValue>& handles_for(const std::vector<int32_t>& values) {
    std::vector<TenonValue>& handles = handles_.emplace_back();
    for (const int32_t value : values) {
      handles.push_back(value + 1);
    }
    return handles;
  }

  void add_shown(const GraphNode& node) {
    std::vector<int32_t> outputs(node.output_count);
    std::iota(outputs.begin(), outputs.end(), node.first_output);
    TenonNode& shown = nodes_.emplace_back(show_node(
        *node.op, node.attributes->slots(), handles_for(node.inputs), handles_for(outputs)));
    shown.name = node.name.c_str();
    node_pointers_.push_back(&shown);
  }

  const TenonPort* const* ports_for(const std::vector<ValueType>& declared,
                                    const std::vector<int32_t>& values, Inferrer& inferrer) {
    std::vector<const TenonPort*>& pointers = port_lists_.emplace_back();
    for (size_t index = 0; index < values.size(); ++index) {
      ShownPort& port = ports_.emplace_back();
      const Fact fact = inferrer.fact(values[index]);
      port.names.reserve(fact.dims.size());
      for (const TenonDim dim : fact.dims) {
        port.name_pointers.push_back(
            is_known(dim) ? nullptr : port.names.emplace_back(inferrer.dims().text(dim)).c_str());
      }

      port.raw = {.struct_size = sizeof(TenonPort),
                  .kind = TENON_KIND_TENSOR,
                  .name = name_to_write(declared[index].name),
                  .dtype = fact.dtype,
                  .rank = fact.rank,
                  .shape = types_[values[index]].shape,
                  .size_names = port.name_pointers.data()};
      pointers.push_back(&port.raw);
    }
    return pointers.data();
  }

  Graph graph_;
  const GraphBody& body_;
  std::deque<Fact> facts_;
  std::vector<Tensor> constants_;
  std::vector<TenonTensor> types_;
  std::deque<std::vector<TenonValue>> handles_;
  std::deque<TenonNode> nodes_;
  std::vector<const TenonNode*> node_pointers_;
  std::deque<ShownPort> ports_;
  std::deque<std::vector<const TenonPort*>> port_lists_;
};

}  // namespace

const char* name_to_write(const std::string& name) {
  if (name.find('\0') != std::string::npos) {
    reject("the name {} cannot be written, as it holds a NUL", quote(name));
  }
  return name.c_str();
}

ExportCall::ExportCall(const Format& format, Context& context, Stream& sink,
                       const TenonGraph& graph)
    : TenonWriteGraphCall{.struct_size = sizeof(TenonWriteGraphCall),
                          .reserved = 0,
                          .context = &context,
                          .sink = &sink,
                          .graph = &graph},
      format_(format) {}

const TenonGraphView& ExportCall::show(const TenonGraph& shown) {
  const auto is_written = [this](const OperatorState& op) {
    const auto ask = format_.functions.writes_operator;
    return ask == nullptr ||
           Context::of(context).succeeded(ask(context, op.schema.name.c_str(), op.schema.version));
  };
  auto view = std::make_unique<ShownGraph>(Context::of(context), expand(shown, is_written));
  const TenonGraphView& raw = view->view;
  views_.push_back(std::move(view));
  return raw;
}

void connect_writer_functions(TenonHost& host) {
  host.show_graph = [](TenonWriteGraphCall* call, const TenonGraph* graph,
                       const TenonGraphView** view) {
    return Context::of(call->context).serve([&] {
      *view = &static_cast<ExportCall*>(call)->show(*graph);
    });
  };
}

}  // namespace tenon::detail
