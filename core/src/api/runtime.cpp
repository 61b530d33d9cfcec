#include <tenon/core/runtime.hpp>
#include <utility>

#include "api/host_table.hpp"
#include "base/access.hpp"
#include "base/raise.hpp"
#include "device/runtime_state.hpp"
#include "execute/function_state.hpp"
#include "io/formats.hpp"

namespace tenon {

using detail::Access;

std::string_view name_of(PluginInfo::Status status) {
  constexpr std::array<std::string_view, 3> kNames = {"loaded", "deferred", "refused"};
  return kNames.at(static_cast<size_t>(status));
}

Runtime::Runtime() : Runtime(RuntimeOptions()) {}

Runtime::Runtime(RuntimeOptions options)
    : Runtime(*new detail::RuntimeState(std::move(options), detail::host_table())) {}

Runtime::Runtime(detail::RuntimeState& state) : state_(&state) { state_->retain(); }

Runtime::Runtime(const Runtime& other) : Runtime(*other.state_) {}

Runtime& Runtime::operator=(const Runtime& other) {
  Runtime copy(other);
  std::swap(state_, copy.state_);
  return *this;
}

Runtime::~Runtime() { state_->release(); }

PluginInfo Runtime::load(const std::filesystem::path& library) const {
  PluginInfo info = state_->loader().load(library);
  state_->devices().open_host();
  return info;
}

void Runtime::load_deferred() const {
  std::set<std::string> present = {""};
  for (const DeviceInfo& device : devices()) {
    if (device.count > 0) {
      present.insert(device.name);
    }
  }
  state_->loader().open_deferred(
      [&](const detail::Manifest& manifest) { return present.contains(manifest.needs_device); });
}

std::vector<PluginInfo> Runtime::plugins() const { return state_->loader().plugins(); }

std::vector<DeviceInfo> Runtime::devices() const { return state_->devices().survey(); }

Device Runtime::device(std::string_view name, void* stream) const {
  return Access::handle(state_->devices().open(name, stream));
}

std::vector<Operator> Runtime::operators() const {
  std::vector<Operator> all;
  for (const detail::OperatorState* op : state_->registry().operators()) {
    all.push_back(Access::handle(*this, *op));
  }
  return all;
}

std::vector<KernelInfo> Runtime::kernels() const {
  std::vector<KernelInfo> all;
  for (const detail::Implementation* offered : state_->registry().implementations()) {
    all.push_back(offered->info());
  }
  return all;
}

std::vector<RewriteInfo> Runtime::rewrites() const {
  std::vector<RewriteInfo> all;
  for (const detail::Rewrite* rule : state_->registry().rewrites("")) {
    all.push_back(rule->info());
  }
  return all;
}

std::optional<Operator> Runtime::find_op(std::string_view name, int version) const {
  const detail::OperatorState* op = state_->find_operator(name, version);
  return op == nullptr ? std::nullopt : std::optional(Access::handle(*this, *op));
}

Operator Runtime::op(std::string_view name, int version) const {
  return Access::handle(*this, state_->require_operator(name, version));
}

Tensor Runtime::call(std::string_view name, const std::vector<Tensor>& inputs,
                     const Attributes& attributes, const CallOptions& options) const {
  return op(name)(inputs, attributes, options).front();
}

Tensor Runtime::tensor_of(DType dtype, const void* elements, size_t count,
                          const std::optional<Shape>& shape) const {
  const Shape sizes = shape.value_or(Shape(static_cast<int64_t>(count)));
  if (std::cmp_not_equal(sizes.count(), count)) {
    detail::reject("the shape {} holds {} elements, but {} are given", to_string(sizes),
                   sizes.count(), count);
  }
  return Tensor::copy_of(*this, dtype, sizes, elements);
}

Graph Runtime::read_graph(const std::filesystem::path& file, const ReadOptions& options) const {
  const auto open = [&options](const std::filesystem::path& path) {
    return detail::open_file(path, [&options](const std::filesystem::path& candidate) {
      return options.map_weights && (!options.may_map || options.may_map(candidate));
    });
  };
  const auto parameters = options.parameters.empty() ? nullptr : open(options.parameters);
  return detail::read_graph(*state_, *open(file), parameters.get(), options.cancellation);
}

Graph Runtime::read_graph(std::span<const std::byte> bytes, const std::string& name,
                          std::span<const std::byte> parameters) const {
  const auto second = parameters.empty() ? nullptr : detail::open_memory(parameters, "parameters");
  return detail::read_graph(*state_, *detail::open_memory(bytes, name), second.get());
}

NamedTensors Runtime::read_tensors(const std::filesystem::path& file) const {
  return detail::read_tensors(*state_, *detail::open_file(file));
}

NamedTensors Runtime::read_tensors(std::span<const std::byte> bytes,
                                   const std::string& name) const {
  return detail::read_tensors(*state_, *detail::open_memory(bytes, name));
}

void Runtime::write_tensors(const std::filesystem::path& file, const NamedTensors& tensors) const {
  detail::write_tensors(*state_, file, tensors);
}

void Runtime::write_graph(const std::filesystem::path& file, const Graph& graph) const {
  if (&Access::state(graph).runtime() != state_) {
    detail::reject("the graph belongs to another runtime");
  }
  detail::write_graph(file, graph);
}

Function Runtime::compile(const Graph& graph, const CompileOptions& options) const {
  Device target = *this;
  if (const auto* name = std::get_if<std::string>(&options.device)) {
    target = device(*name);
  } else if (const auto* given = std::get_if<Device>(&options.device)) {
    target = *given;
  }

  detail::DeviceState& device = Access::state(target);
  if (&Access::state(graph).runtime() != state_ || &device.runtime() != state_) {
    detail::reject("the graph or the device belongs to another runtime");
  }

  // An optional input that is state starts as its constant.
  const TenonGraph& declared = Access::state(graph);
  std::vector<std::string> names;
  std::ranges::transform(options.state, std::back_inserter(names), &StatePair::input);
  NamedTensors starts;
  for (const size_t input : declared.optional_inputs_among(names)) {
    starts.add(declared.optional_inputs[input].name,
               graph.constant(declared.optional_values[input]));
  }

  const Graph whole = graph.requiring(names);
  return Access::handle(whole, std::make_shared<detail::FunctionState>(Access::state(whole), device,
                                                                       options, nullptr, starts));
}

void Runtime::trim() const { state_->devices().trim(); }

}  // namespace tenon
