#include <tenon/core/graph.hpp>

#include "dispatch/invoke.hpp"
#include "dispatch/trace.hpp"
#include "dispatch/traced_code.hpp"

namespace tenon {

GraphBuilder::GraphBuilder(const Runtime& runtime)
    : trace_(std::make_shared<detail::Trace>(runtime)) {
  trace_->unfinished = detail::begin_building();
}

Tensor GraphBuilder::input(const std::string& name, DType dtype, const PartialShape& shape) {
  return trace_->add_input({.name = name, .dtype = dtype, .shape = shape});
}

Tensor GraphBuilder::constant(const Tensor& tensor) { return trace_->add_constant(tensor); }

std::vector<Tensor> GraphBuilder::add(const Operator& op, std::span<const Tensor> inputs,
                                      const Attributes& attributes, const CallOptions& options,
                                      const std::string& name) {
  const detail::HostArguments arguments(detail::Access::state(op), inputs, attributes, options);
  std::vector<Tensor> outputs(arguments.output_count());
  trace_->add(arguments.call(), outputs, name);
  return outputs;
}

void GraphBuilder::output(const std::string& name, const Tensor& value) {
  trace_->add_output(name, value);
}

Graph GraphBuilder::finish() const {
  trace_->unfinished.reset();
  return trace_->finish();
}

}  // namespace tenon
