#include <algorithm>
#include <ostream>
#include <tenon/core/runtime.hpp>
#include <tenon/core/text.hpp>
#include <tenon/train/parameters.hpp>

#include "reads.hpp"
#include "reject.hpp"
#include "store.hpp"
#include "tracing.hpp"

namespace tenon {
namespace {

using namespace train;

void check_name(std::string_view name) {
  if (name.empty() || name.starts_with('.') || name.ends_with('.') ||
      name.find("..") != std::string_view::npos || name.find('\0') != std::string_view::npos) {
    reject("'{}' cannot name a parameter or scope", printable(name));
  }
}

void check_request(const std::string& name, DType dtype, GradRequest request) {
  if (request != GradRequest::none && !sdk::kFloats.contains(dtype)) {
    reject("parameter '{}' has dtype {}, and so no gradient", printable(name), name_of(dtype));
  }
}

void check_not_tracing(const Store& store, const char* action) {
  if (store.tracing != nullptr) {
    reject("a model that is being traced cannot {}", action);
  }
}

/// Checks a second declaration, and learns any size that it adds.
void redeclare(Stored& stored, const PartialShape& shape, const ParameterOptions& options) {
  const auto require_same = [&](bool same, const char* what, std::string_view own,
                                std::string_view asked) {
    if (!same) {
      reject("parameter '{}' exists with {} {}, not {}", printable(stored.name), what, own, asked);
    }
  };
  const DType dtype = options.dtype.value_or(stored.dtype);
  const GradRequest request = options.request.value_or(stored.request);
  const Device device = options.device.value_or(stored.device);
  const std::optional<PartialShape> both = merged(stored.shape, shape);

  require_same(both.has_value(), "shape", to_string(stored.shape), to_string(shape));
  require_same(dtype == stored.dtype, "dtype", name_of(stored.dtype), name_of(dtype));
  require_same(request == stored.request, "request", name_of(stored.request), name_of(request));
  require_same(device == stored.device, "device", stored.device.name(), device.name());
  stored.shape = *both;
}

}  // namespace

const std::string& Parameter::name() const { return stored_->name; }
PartialShape Parameter::shape() const { return stored_->shape; }
DType Parameter::dtype() const { return stored_->dtype; }
Device Parameter::device() const { return stored_->device; }
GradRequest Parameter::request() const { return stored_->request; }
bool Parameter::is_initialized() const { return static_cast<bool>(stored_->value); }

Tensor Parameter::value() const {
  if (store_->tracing != nullptr) {
    return store_->tracing->value_of(*stored_);
  }

  stored_->initialized(store_->seed);
  note_read({store_, stored_});
  return stored_->value;
}

Tensor Parameter::grad() const {
  if (request() == GradRequest::none) {
    reject("parameter '{}' requests no gradient", printable(name()));
  }
  return tenon::grad(value());
}

void Parameter::set(const Tensor& value) const {
  if (store_->tracing != nullptr) {
    store_->tracing->set(*stored_, value);
    return;
  }
  if (value.is_symbolic()) {
    reject("parameter '{}' is set to a symbolic tensor, but its collection traces no model",
           printable(name()));
  }
  refuse_if_tracing("set a parameter");
  stored_->commit(stored_->adopted(value));
}

void Parameter::set_request(GradRequest request) const {
  check_not_tracing(*store_, "change a request");
  check_request(name(), dtype(), request);
  stored_->request = request;
  ++store_->revision;
  if (is_initialized()) {
    attach_grad(stored_->value, request);
  }
}

Parameters::Parameters(const Device& device, int64_t seed)
    : store_(std::make_shared<Store>(device, seed)) {}

Parameters Parameters::scope(std::string_view name) const {
  check_name(name);
  Parameters inner = *this;
  inner.prefix_ += fmt::format("{}.", name);
  return inner;
}

Parameter Parameters::get(std::string_view name, const DeclaredShape& shape,
                          const ParameterOptions& options) const {
  check_name(name);
  const std::string full_name = prefix_ + std::string(name);
  if (const auto found = store_->by_name.find(full_name); found != store_->by_name.end()) {
    redeclare(*found->second, shape, options);
    return {store_, *found->second};
  }

  const DType dtype = options.dtype.value_or(DType::float32);
  const GradRequest request = options.request.value_or(
      sdk::kFloats.contains(dtype) ? GradRequest::write : GradRequest::none);
  check_request(full_name, dtype, request);

  Stored& stored = store_->parameters.emplace_back(full_name, dtype, shape,
                                                   options.device.value_or(store_->device), request,
                                                   options.initializer);
  store_->by_name.emplace(full_name, &stored);
  ++store_->revision;
  return {store_, stored};
}

bool Parameters::contains(std::string_view name) const {
  return store_->by_name.contains(prefix_ + std::string(name));
}

Parameter Parameters::at(std::string_view name) const {
  const std::string full_name = prefix_ + std::string(name);
  if (!contains(name)) {
    std::vector<std::string> names;
    for (const Stored& stored : store_->parameters) {
      names.push_back(stored.name);
    }
    reject("there is no parameter '{}'{}", printable(full_name), did_you_mean(full_name, names));
  }
  return {store_, *store_->by_name.at(full_name)};
}

std::vector<Parameter> Parameters::all() const {
  std::vector<Parameter> found;
  for (Stored& stored : store_->parameters) {
    if (stored.name.starts_with(prefix_)) {
      found.push_back({store_, stored});
    }
  }
  return found;
}

void Parameters::initialize() const {
  const std::vector<Parameter> parameters = all();
  std::string open;
  for (const Parameter& parameter : parameters) {
    if (!parameter.shape().is_known()) {
      open += fmt::format("\n  {} {}", printable(parameter.name()), to_string(parameter.shape()));
    }
  }
  if (!open.empty()) {
    reject("these parameters have open shapes, so infer, compile or load them first:{}", open);
  }

  for (const Parameter& parameter : parameters) {
    parameter.stored_->initialized(store_->seed);
  }
}

void Parameters::zero_grad() const {
  for (const Parameter& parameter : all()) {
    const bool has_value = parameter.is_initialized() || store_->tracing != nullptr;
    if (has_value && parameter.request() != GradRequest::none) {
      tenon::zero_grad(parameter.value());
    }
  }
}

NamedTensors Parameters::values() const {
  check_not_tracing(*store_, "take all values");
  initialize();
  NamedTensors found;
  for (const Parameter& parameter : all()) {
    found.add(parameter.name().substr(prefix_.size()), detach(parameter.value()));
  }
  return found;
}

void Parameters::set_values(const NamedTensors& values) const {
  check_not_tracing(*store_, "set all values");
  refuse_if_tracing("set a parameter");
  const std::vector<Parameter> parameters = all();
  std::vector<Tensor> tensors;
  std::string faults;
  for (const Parameter& parameter : parameters) {
    const std::string name = parameter.name().substr(prefix_.size());
    const Tensor* tensor = values.find(name);
    if (tensor == nullptr) {
      faults += fmt::format("\n  missing: {}", printable(name));
    } else if (tensor->dtype() != parameter.dtype() ||
               !merged(parameter.shape(), tensor->shape())) {
      faults += fmt::format("\n  mismatched: {} must be {}, but is {}", printable(name),
                            type_text(parameter.dtype(), parameter.shape()),
                            type_text(tensor->dtype(), tensor->shape()));
    } else {
      tensors.push_back(*tensor);
    }
  }
  for (const auto& [name, tensor] : values) {
    if (!contains(name)) {
      faults += fmt::format("\n  extra: {}", printable(name));
    }
  }
  if (!faults.empty()) {
    reject("the tensors do not fit the parameters{}", faults);
  }

  // A copy to a device may still fail, so nothing is replaced before all have been made.
  for (size_t index = 0; index < tensors.size(); ++index) {
    tensors[index] = parameters[index].stored_->adopted(tensors[index]);
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    parameters[index].stored_->commit(std::move(tensors[index]));
  }
}

void Parameters::save(const std::filesystem::path& file) const {
  store_->device.runtime().write_tensors(file, values());
}

void Parameters::load(const std::filesystem::path& file) const {
  const NamedTensors tensors = store_->device.runtime().read_tensors(file);
  try {
    set_values(tensors);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", printable(file.string()), error.what()),
                error.op(), error.cause());
  }
}

std::string to_string(const Parameters& parameters) {
  const std::vector<Parameter> all = parameters.all();
  size_t name_width = 0;
  size_t type_width = 0;
  for (const Parameter& parameter : all) {
    name_width = std::max(name_width, printable(parameter.name()).size());
    type_width = std::max(type_width, type_text(parameter.dtype(), parameter.shape()).size());
  }

  std::string text;
  for (const Parameter& parameter : all) {
    text += fmt::format("{:{}}  {:{}}  {}  grad: {}\n", printable(parameter.name()), name_width,
                        type_text(parameter.dtype(), parameter.shape()), type_width,
                        parameter.device().name(), name_of(parameter.request()));
  }
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Parameters& parameters) {
  return stream << to_string(parameters);
}

}  // namespace tenon
