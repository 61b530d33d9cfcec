#include "io/import_builder.hpp"

#include <tenon/reader_interface.h>

#include "base/strings.hpp"
#include "device/runtime_state.hpp"
#include "infer/ports.hpp"
#include "io/stored_tensor.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

TenonStatus leave_member_out(TenonReadCall* call, const char* name, TenonStatus status,
                             const char* message) {
  return Context::of(call->context).serve([&] {
    ImportBuilder::of(call->builder)
        .leave_out(text_or_empty(name), Error(code_of(status), text_or_empty(message)));
  });
}

constexpr TenonReaderInterface kReaderInterface = {
    .struct_size = sizeof(TenonReaderInterface), .reserved = 0, .leave_out = leave_member_out};

}  // namespace

ImportBuilder& ImportBuilder::of(TenonBuilder* builder) {
  auto* importer = dynamic_cast<ImportBuilder*>(builder);
  if (importer == nullptr) {
    blame_plugin("it uses a function of the host that only readers may use");
  }
  return *importer;
}

Draft& ImportBuilder::draft() {
  if (finished_ != nullptr) {
    blame_plugin("it adds to a graph that has ended");
  }
  if (context.cancellation != nullptr) {
    context.cancellation->check();
  }
  return draft_;
}

TenonValue ImportBuilder::handle_of(int32_t value) {
  const std::vector<GraphValue>& values = draft_.body().values;
  dtypes_.resize(values.size(), TENON_DTYPE_UNKNOWN);
  while (descriptions_.size() < values.size()) {
    const size_t next = descriptions_.size();
    if (const TensorState* constant = Access::state(values[next].constant)) {
      dtypes_[next] = constant->dtype;
      descriptions_.push_back(*constant);
      descriptions_.back().flags |= TENON_TENSOR_CONSTANT;
    } else {
      descriptions_.push_back(type_header(dtypes_[next], TENON_RANK_UNKNOWN, nullptr));
    }
  }
  return value + 1;
}

void ImportBuilder::add_node(const NodeRequest& node, std::span<TenonValue> outputs) {
  std::vector<int32_t> inputs;
  for (const TenonValue input : node.inputs) {
    inputs.push_back(static_cast<int32_t>(input) - 1);
  }
  const GraphNode& added = draft().add_node(node.op, node.kept_attributes(), std::move(inputs),
                                            outputs.size(), node.name, node.output_names);

  dtypes_.resize(draft_.body().values.size(), TENON_DTYPE_UNKNOWN);
  infer_node_dtypes(draft_.body(), added, dtypes_);
  for (int output = 0; output < added.output_count; ++output) {
    outputs[output] = handle_of(added.first_output + output);
  }
}

TenonValue ImportBuilder::add_constant(Tensor tensor) {
  return handle_of(draft().add_constant(std::move(tensor), ""));
}

const TenonTensor* ImportBuilder::describe(TenonValue value) {
  return value == 0 || value > descriptions_.size() ? nullptr : &descriptions_[value - 1];
}

const TenonTensor* ImportBuilder::read(TenonValue value) {
  return (describe(value)->flags & TENON_TENSOR_CONSTANT) != 0 ? describe(value) : nullptr;
}

TenonValue ImportBuilder::add_input(const TenonPort& port) {
  const int32_t value = draft().add_input(declared_type(port));
  for (int axis = 0; port.size_names != nullptr && axis < port.rank; ++axis) {
    if (port.size_names[axis] != nullptr && is_known(port.shape[axis])) {
      usual_sizes_[port.size_names[axis]] = port.shape[axis];
    }
  }

  dtypes_.resize(value + 1, TENON_DTYPE_UNKNOWN);
  dtypes_[value] = port.dtype;
  return handle_of(value);
}

TenonValue ImportBuilder::add_optional_input(const TenonPort& port, TenonValue fallback) {
  require(fallback);
  if (depth_ > 0 || read(fallback) == nullptr) {
    blame_plugin("an optional input needs a constant, and cannot be a subgraph's");
  }

  ValueType type = declared_type(port);
  const Tensor constant = draft().body().values[fallback - 1].constant;
  type.dtype = dtype_of(state_of(constant));
  const TenonValue handle = handle_of(draft().add_optional_input(std::move(type), constant));
  descriptions_.back() = type_header(state_of(constant).dtype, TENON_RANK_UNKNOWN, nullptr);
  return handle;
}

void ImportBuilder::add_output(const TenonPort& port, TenonValue value) {
  const ValueType type = declared_type(port);
  check_output_dtype(type, dtype_of(require(value)));
  draft().add_output(type, static_cast<int32_t>(value) - 1);
}

TenonValue ImportBuilder::add_port_constant(const TenonPort& port, Stream* stream,
                                            uint64_t offset) {
  const ValueType type = declared_type(port);
  Tensor tensor = make_shell(context.runtime().host(), type.dtype, type.shape.known());
  if (stream == nullptr) {
    state_of(tensor).allocate();
  } else {
    load_elements(*stream, offset, state_of(tensor));
  }
  return handle_of(draft().add_constant(std::move(tensor), type.name));
}

void ImportBuilder::leave_out(std::string name, Error error) {
  left_out_.push_back({.name = std::move(name), .error = std::move(error)});
}

ImportBuilder& ImportBuilder::begin_graph() {
  if (depth_ >= kMaxGraphNesting) {
    reject("subgraphs are nested beyond the limit of {}", kMaxGraphNesting);
  }
  return children_.emplace_back(context, depth_ + 1);
}

Stream& ImportBuilder::keep(std::unique_ptr<Stream> stream) {
  return *streams_.emplace_back(std::move(stream));
}

const TenonGraph& ImportBuilder::finish() {
  GraphBody body = draft().take();
  body.is_imported = true;
  body.usual_sizes = std::move(usual_sizes_);
  if (depth_ == 0 && context.warnings != nullptr) {
    body.warnings = *context.warnings;
  }
  for (const GraphValue& value : body.values) {
    if (value.constant) {
      as_constant(value.constant);
    }
  }
  finished_ = std::make_shared<TenonGraph>(context.runtime(), std::move(body));
  return *finished_;
}

NamedTensors ImportBuilder::take_tensors() {
  const GraphBody& body = draft().body();
  if (body.outputs.empty() && !left_out_.empty()) {
    throw Error(left_out_.front().error);
  }

  NamedTensors tensors;
  Access::left_out(tensors) = std::move(left_out_);
  for (size_t output = 0; output < body.outputs.size(); ++output) {
    const Tensor& tensor = body.values[body.output_values[output]].constant;
    if (!tensor) {
      blame_plugin("its reader of tensors gives {} no elements", quote(body.outputs[output].name));
    }
    Access::entries(tensors).emplace_back(body.outputs[output].name, tensor);
  }
  return tensors;
}

void connect_reader_functions(TenonHost& host) {
  host.find_interface = [](TenonContext* context, const char* name) -> const void* {
    if (std::string_view(name) == TENON_READER_INTERFACE) {
      return &kReaderInterface;
    }
    return Context::of(context).runtime().registry().find_interface(name);
  };
  host.add_optional_input = [](TenonBuilder* builder, const TenonPort* port, TenonValue fallback,
                               TenonValue* value) {
    return builder->context.serve([&] {
      *value = ImportBuilder::of(builder).add_optional_input(read_struct(port), fallback);
    });
  };
  host.add_blank_constant = [](TenonBuilder* builder, const TenonPort* port, void** data,
                               TenonValue* value) {
    return builder->context.serve([&] {
      *value = ImportBuilder::of(builder).add_port_constant(read_struct(port), nullptr, 0);
      *data = builder->describe(*value)->data;
    });
  };
  host.add_stored_constant = [](TenonBuilder* builder, const TenonPort* port, TenonStream* stream,
                                uint64_t offset, TenonValue* value) {
    return builder->context.serve([&] {
      *value = ImportBuilder::of(builder).add_port_constant(read_struct(port), &Stream::of(stream),
                                                            offset);
    });
  };
  host.open_sibling = [](TenonReadCall* call, const char* relative_path, TenonStream** stream) {
    return Context::of(call->context).serve([&] {
      *stream = &ImportBuilder::of(call->builder)
                     .keep(Stream::of(call->source).open_sibling(text_or_empty(relative_path)));
    });
  };
}

}  // namespace tenon::detail
