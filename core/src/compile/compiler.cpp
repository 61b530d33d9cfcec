#include "compile/compiler.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "compile/scheduling.hpp"
#include "device/runtime_state.hpp"
#include "infer/ports.hpp"

namespace tenon::detail {
namespace {

constexpr size_t kMostSchedules = 16;

/// After so many misses in a row, symbols are tried ever more rarely.
constexpr uint64_t kPatientMisses = 8;

/// What `attempt` gives, or nothing if it fails other than by being cancelled.
template <typename Attempt>
std::optional<Plan> unless_it_fails(const Attempt& attempt) {
  try {
    return attempt();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace

Plan Compiler::plan_for(Inputs inputs, const Cancellation& cancellation) {
  std::optional<Plan> plan = reuse_schedule(inputs, cancellation);
  if (plan && !plan->schedule->needs_inference) {
    return std::move(*plan);
  }

  Inferrer inferrer(graph_, Inferrer::Guesses::refused);
  infer(inputs, inferrer);
  if (!plan && options_.mode != Mode::eager) {
    plan = compile_with_symbols(inputs, inferrer, cancellation);
  }
  return plan ? std::move(*plan)
              : compile(inferrer, std::make_unique<Symbols>(inputs, Variation()), cancellation);
}

void Compiler::infer(Inputs inputs, Inferrer& inferrer) {
  std::vector<ValueType> types;
  types.reserve(inputs.size());
  for (const TenonTensor* input : inputs) {
    types.push_back({.name = "", .dtype = dtype_of(*input), .shape = partial_shape_of(*input)});
  }

  std::vector<std::string> warnings;
  if (role_ == Role::model) {
    check_input_types(graph_, types, warnings);
  }
  inferrer.run(types);
  check_output_types(graph_, inferrer, warnings);

  if (role_ == Role::model && !warnings.empty() && !has_warned_.exchange(true)) {
    for (const std::string& warning : warnings) {
      graph_.runtime().log(LogLevel::warning, warning);
    }
  }
}

std::optional<Plan> Compiler::reuse_schedule(Inputs inputs, const Cancellation& cancellation) {
  // A plugin that is loaded later may bring better kernels.
  std::unique_lock lock(mutex_);
  const int generation = graph_.runtime().registry().generation();
  if (std::exchange(generation_, generation) != generation) {
    schedules_.clear();
  }
  const Schedules candidates = schedules_;
  lock.unlock();

  for (const std::shared_ptr<const Schedule>& schedule : candidates) {
    std::optional<Plan> plan = unless_it_fails([&] {
      const std::optional<Numbers> numbers = schedule->symbols->numbers_for(inputs);
      return numbers ? Plan::fit(schedule, *numbers, cancellation) : std::nullopt;
    });
    if (plan) {
      lock.lock();
      misses_ = 0;
      keep(schedule);
      return plan;
    }
  }
  return std::nullopt;
}

std::optional<Plan> Compiler::compile_with_symbols(Inputs inputs, Inferrer& inferred,
                                                   const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  variation_.observe(inputs);
  auto symbols = std::make_unique<Symbols>(inputs, variation_);
  misses_ += symbols->empty() ? 0 : 1;
  if (symbols->empty() || (misses_ > kPatientMisses && !std::has_single_bit(misses_))) {
    return std::nullopt;
  }
  lock.unlock();

  std::optional<Plan> plan =
      unless_it_fails([&] { return compile(inferred, std::move(symbols), cancellation); });
  if (plan) {
    lock.lock();
    keep(plan->schedule);
  }
  return plan;
}

Plan Compiler::compile(Inferrer& inferred, std::unique_ptr<Symbols> symbols,
                       const Cancellation& cancellation) {
  const std::shared_ptr<const Sequel> sequel = sequel_for(inferred);
  const CompileJob job{.graph = graph_,
                       .device = device_,
                       .options = options_,
                       .cache = constants_,
                       .cancellation = cancellation,
                       .sequel = sequel.get()};
  return Plan::first_of(make_schedule(job, inferred, std::move(symbols)));
}

std::shared_ptr<const Sequel> Compiler::sequel_for(Inferrer& inferred) {
  const bool may_part = options_.mode == Mode::compiled && options_.state.empty();
  const std::vector<int32_t> late =
      may_part ? late_nodes(graph_, inferred) : std::vector<int32_t>();
  if (late.empty()) {
    return nullptr;
  }
  return sequels_.get(Digest().add_bytes(late.data(), late.size() * sizeof(int32_t)),
                      [&] { return std::make_shared<Sequel>(make_sequel(graph_, late)); });
}

void Compiler::keep(const std::shared_ptr<const Schedule>& schedule) {
  std::erase(schedules_, schedule);
  schedules_.insert(schedules_.begin(), schedule);
  schedules_.resize(std::min({schedules_.size(), kMostSchedules, options_.plan_cache_size}));
}

void Compiler::trim() {
  const std::scoped_lock lock(mutex_);
  schedules_.clear();
  misses_ = 0;
}

}  // namespace tenon::detail
