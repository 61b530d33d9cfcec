#include "execute/function_state.hpp"

#include <algorithm>
#include <utility>

#include "base/strings.hpp"
#include "device/runtime_state.hpp"
#include "execute/plan_info.hpp"
#include "infer/ports.hpp"
#include "tensor/growing.hpp"
#include "tensor/transfer.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

void trim_constants(const GraphBody& graph) {
  for (const GraphValue& value : graph.values) {
    if (value.constant) {
      trim_constant(state_of(value.constant));
    }
  }
  for (const GraphNode& node : graph.nodes) {
    for (const TenonAttribute* attribute : node.attributes->slots()) {
      if (attribute->kind == TENON_ATTRIBUTE_GRAPH) {
        trim_constants(*static_cast<const TenonGraph*>(attribute->data));
      }
    }
  }
}

CompileOptions without_state(CompileOptions options) {
  options.state.clear();
  return options;
}

/// How many rows an input must have room for.
int64_t rows_for(const Plan& plan, const Schedule::Room& room) {
  return state_of(plan.operand(room.grown).tensor).shape[room.axis];
}

}  // namespace

struct FunctionState::Entry {
  Plan plan;
  std::vector<std::unique_ptr<Frame>> idle_frames;
};

FunctionState::FunctionState(const TenonGraph& graph, DeviceState& device,
                             const CompileOptions& options, FunctionMemory* parent,
                             const NamedTensors& starts)
    : graph_(graph),
      device_(device),
      options_(options),
      state_types_(options.state.empty()
                       ? nullptr
                       : std::make_unique<StateTypes>(graph, options.state, starts)),
      memory_(parent != nullptr ? *parent : own_memory_),
      compiler_(graph, device, options, memory_.constants(),
                parent != nullptr ? Compiler::Role::subgraph : Compiler::Role::model),
      subgraphs_(device, without_state(options), memory_),
      variants_(options.plan_cache_size),
      entries_(options.plan_cache_size) {}

FunctionState::~FunctionState() = default;

std::vector<Tensor> FunctionState::run(std::span<const Tensor> inputs, const RunOptions& options) {
  check_inputs(inputs);
  options.cancellation.check();
  const std::vector<Tensor> targets = targets_in_order(options.outputs);
  const std::shared_ptr<Entry> entry = entry_for(inputs, options.cancellation);

  if (const TenonGraph* sequel = entry->plan.schedule->sequel.get()) {
    return subgraphs_.run_sequel(*sequel, run_plan(*entry, {.inputs = inputs}, options), options);
  }

  // Rows are never written behind a caller's own tensor.
  std::vector<Tensor> roomy;
  if (const std::vector<Schedule::Room>& rooms = entry->plan.schedule->rooms; !rooms.empty()) {
    roomy.assign(inputs.begin(), inputs.end());
    for (const Schedule::Room& room : rooms) {
      roomy[room.input] = copy_with_room(state_of(inputs[room.input]), device_, room.axis,
                                         rows_for(entry->plan, room));
    }
    inputs = roomy;
  }
  return run_plan(*entry, {.inputs = inputs, .targets = targets}, options);
}

std::vector<Tensor> FunctionState::advance(std::vector<Tensor> inputs, std::span<Tensor> state,
                                           const RunOptions& options) {
  const std::span<const StatePlaces> places = state_types_->places();
  for (size_t pair = 0; pair < places.size(); ++pair) {
    inputs[places[pair].input] = state[pair];
  }
  check_inputs(inputs);
  options.cancellation.check();
  const std::vector<Tensor> targets = targets_in_order(options.outputs);
  const std::shared_ptr<Entry> entry = entry_for(inputs, options.cancellation);

  // Each old tensor is freed before the next is moved, so the state is never held twice.
  for (const Schedule::Room& room : entry->plan.schedule->rooms) {
    TensorState& past = state_of(inputs[room.input]);
    if (const int64_t rows = rows_for(entry->plan, room);
        !has_room(past, device_, room.axis, rows)) {
      const auto pair = std::ranges::find(places, room.input, &StatePlaces::input) - places.begin();
      inputs[room.input] = state[pair] = copy_with_room(past, device_, room.axis, rows);
    }
  }
  return run_plan(*entry, {.inputs = inputs, .targets = targets, .kept = places}, options);
}

void FunctionState::check_inputs(std::span<const Tensor> inputs) const {
  if (inputs.size() != graph_.inputs.size()) {
    reject("the graph takes {}, but is given {}", count_of(graph_.inputs.size(), "input"),
           inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index] || &real_state_of(inputs[index]).device->runtime() != &graph_.runtime()) {
      reject("input {} is absent, or belongs to another runtime", quote(graph_.inputs[index].name));
    }
  }
}

std::vector<Tensor> FunctionState::run_plan(Entry& entry, const Frame::Ports& ports,
                                            const RunOptions& options) {
  std::unique_ptr<Frame> frame;
  if (const std::scoped_lock lock(mutex_); !entry.idle_frames.empty()) {
    frame = std::move(entry.idle_frames.back());
    entry.idle_frames.pop_back();
  }
  if (frame == nullptr) {
    frame = std::make_unique<Frame>(entry.plan, subgraphs_);
  }

  Tensor arena = memory_.take_arena(device_, entry.plan.arena_bytes);
  std::vector<Tensor> outputs =
      frame->run(ports, static_cast<std::byte*>(state_of(arena).data), options);
  memory_.give_back(std::move(arena));

  const std::scoped_lock lock(mutex_);
  entry.idle_frames.push_back(std::move(frame));
  return outputs;
}

std::vector<Tensor> FunctionState::targets_in_order(const NamedTensors& targets) const {
  std::vector<Tensor> ordered(targets.empty() ? 0 : graph_.outputs.size());
  for (const auto& [name, tensor] : targets) {
    const auto output = std::ranges::find(graph_.outputs, name, &ValueType::name);
    if (output == graph_.outputs.end()) {
      reject("the graph has no output {}{}", quote(name),
             suggest(name, names_of(graph_.outputs), "outputs"));
    }

    real_state_of(tensor).begin_write();
    for (const Tensor& other : ordered) {
      if (other && may_overlap(state_of(other), state_of(tensor))) {
        reject("the tensor for output {} shares memory with that for another", quote(name));
      }
    }
    ordered[output - graph_.outputs.begin()] = tensor;
  }
  return ordered;
}

std::shared_ptr<FunctionState::Entry> FunctionState::entry_for(std::span<const Tensor> inputs,
                                                               const Cancellation& cancellation) {
  // A plugin that is loaded later may bring better kernels.
  Digest signature = Digest().add(graph_.runtime().registry().generation());
  for (const Tensor& input : inputs) {
    signature.add(digest_of_type(state_of(input)));
  }

  return entries_.get(signature, [&] {
    SmallVector<const TenonTensor*> types;
    for (const Tensor& input : inputs) {
      types.push_back(&state_of(input));
    }
    return std::make_shared<Entry>(
        Entry{.plan = compiler_.plan_for(span_of(types), cancellation), .idle_frames = {}});
  });
}

PlanInfo FunctionState::warm(const std::vector<ValueType>& inputs,
                             const Cancellation& cancellation) {
  std::vector<Tensor> shells;
  for (const ValueType& type : usual_input_types(graph_, inputs)) {
    require_whole_type(type);
    shells.push_back(make_shell(device_, type.dtype, type.shape.known()));
  }

  return describe_plan(entry_for(shells, cancellation)->plan);
}

size_t FunctionState::plan_count() { return entries_.size(); }

void FunctionState::trim() {
  entries_.clear();
  variants_.clear();
  subgraphs_.trim();
  compiler_.trim();
  trim_constants(graph_);
  memory_.drop_arenas();
  device_.trim();
}

}  // namespace tenon::detail
