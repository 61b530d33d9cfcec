#include "tracing.hpp"

#include <algorithm>
#include <list>
#include <tenon/core/runtime.hpp>
#include <tenon/core/text.hpp>
#include <utility>

#include "reject.hpp"

namespace tenon {
namespace train {
namespace {

constexpr size_t kCachedTraces = 16;

std::vector<ValueType> argument_types(const std::vector<Tensor>& inputs) {
  std::vector<ValueType> types;
  types.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    types.push_back({fmt::format("argument {}", types.size()), input.dtype(), input.shape()});
  }
  return types;
}

/// Returns whether any parameter's shape was open. One that is only set has its new value's.
bool fill_in_shapes(const TracedModel& traced) {
  const auto is_open = [](const Stored* parameter) { return !parameter->shape.is_known(); };
  if (std::ranges::none_of(traced.reads, is_open) && std::ranges::none_of(traced.writes, is_open)) {
    return false;
  }

  const auto learn = [](const std::vector<Stored*>& parameters, std::span<const ValueType> ports) {
    ports = ports.last(parameters.size());
    for (size_t index = 0; index < parameters.size(); ++index) {
      if (ports[index].shape.is_known() && merged(parameters[index]->shape, ports[index].shape)) {
        parameters[index]->shape = ports[index].shape;
      }
    }
  };
  const Inference inference = traced.graph.infer();
  learn(traced.reads, inference.inputs);
  learn(traced.writes, inference.outputs);

  std::string open;
  for (const Stored* parameter : traced.reads) {
    if (is_open(parameter)) {
      open += fmt::format("\n  {} {}", printable(parameter->name), to_string(parameter->shape));
    }
  }
  if (!open.empty()) {
    reject("the model does not determine the shapes of these parameters:{}", open);
  }
  return true;
}

}  // namespace

class ModelState {
 public:
  ModelState(std::shared_ptr<Store> store, Model model, CompileOptions options)
      : store_(std::move(store)), model_(std::move(model)), options_(std::move(options)) {}

  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const Cancellation& cancellation) {
    if (store_->tracing != nullptr) {
      return model_(inputs);
    }

    const Entry& entry = entry_for(argument_types(inputs));
    if (is_recording() || is_tracing()) {
      return model_(inputs);
    }

    std::vector<Tensor> arguments = inputs;
    for (Stored* parameter : entry.traced.reads) {
      arguments.push_back(parameter->initialized(store_->seed));
    }
    std::vector<Tensor> outputs = entry.function.run(arguments, {.cancellation = cancellation});

    const std::vector<Stored*>& writes = entry.traced.writes;
    const std::span<Tensor> updates = std::span(outputs).last(writes.size());
    for (size_t index = 0; index < writes.size(); ++index) {
      updates[index] = writes[index]->adopted(updates[index]);
    }
    for (size_t index = 0; index < writes.size(); ++index) {
      writes[index]->commit(std::move(updates[index]));
    }
    outputs.resize(outputs.size() - writes.size());
    return outputs;
  }

 private:
  struct Entry {
    std::vector<ValueType> types;
    TracedModel traced;
    Function function;
  };

  const Entry& entry_for(std::vector<ValueType> types) {
    if (revision_ != store_->revision) {
      entries_.clear();
    }
    const auto found = std::ranges::find(entries_, types, &Entry::types);
    if (found != entries_.end() && found->traced.closure.is_current()) {
      entries_.splice(entries_.begin(), entries_, found);
      return entries_.front();
    }
    if (found != entries_.end()) {
      entries_.clear();
    }

    // With numbers in place of its symbols, the second trace is the simpler graph.
    TracedModel traced = Tracing(*store_).run(model_, types);
    if (fill_in_shapes(traced)) {
      traced = Tracing(*store_).run(model_, types);
    }
    Function function = store_->device.runtime().compile(traced.graph, options_);

    revision_ = store_->revision;
    if (entries_.size() == kCachedTraces) {
      entries_.pop_back();
    }
    return entries_.emplace_front(std::move(types), std::move(traced), std::move(function));
  }

  std::shared_ptr<Store> store_;
  Model model_;
  CompileOptions options_;

  /// The last used comes first.
  std::list<Entry> entries_;
  uint64_t revision_ = 0;
};

Tracing::Tracing(Store& store) : store_(store), builder_(store.device.runtime()) {
  if (store.tracing != nullptr) {
    reject("the collection is tracing a model already");
  }
  store.tracing = this;
}

Tracing::~Tracing() { store_.tracing = nullptr; }

TracedModel Tracing::run(const Model& model, const std::vector<ValueType>& inputs) {
  const Recording pause(false);
  std::vector<Tensor> arguments;
  arguments.reserve(inputs.size());
  for (const ValueType& input : inputs) {
    arguments.push_back(builder_.input(input.name, input.dtype, input.shape));
  }

  std::vector<Tensor> results;
  const Closure closure(builder_, [&] { results = model(arguments); });
  for (size_t index = 0; index < results.size(); ++index) {
    builder_.output(fmt::format("result {}", index), results[index]);
  }
  for (const Stored* parameter : writes_) {
    builder_.output("new " + parameter->name, values_.at(parameter));
  }
  return {.graph = builder_.finish(), .reads = reads_, .writes = writes_, .closure = closure};
}

Tensor Tracing::value_of(Stored& parameter) {
  Tensor& value = values_[&parameter];
  if (!value) {
    value = parameter.adopted(builder_.input(parameter.name, parameter.dtype, parameter.shape));
    reads_.push_back(&parameter);
  }
  return value;
}

void Tracing::set(Stored& parameter, const Tensor& value) {
  values_[&parameter] = parameter.adopted(builder_.constant(value));
  if (std::ranges::find(writes_, &parameter) == writes_.end()) {
    writes_.push_back(&parameter);
  }
}

}  // namespace train

std::vector<Tensor> CompiledModel::operator()(const std::vector<Tensor>& inputs,
                                              const Cancellation& cancellation) const {
  return state_->run(inputs, cancellation);
}

void Parameters::infer(const Model& model, const std::vector<Tensor>& inputs) const {
  train::fill_in_shapes(train::Tracing(*store_).run(model, train::argument_types(inputs)));
}

CompiledModel Parameters::compile(Model model, CompileOptions options) const {
  if (std::holds_alternative<std::monostate>(options.device)) {
    options.device = store_->device;
  }
  return CompiledModel(
      std::make_shared<train::ModelState>(store_, std::move(model), std::move(options)));
}

}  // namespace tenon
