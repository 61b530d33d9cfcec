#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "opctl/check/changes.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/properties.hpp"

namespace tenon::opctl::check {
namespace {

Way with_constants(const std::string& which, const std::vector<size_t>& inputs) {
  return {.name = fmt::format("with {} constant, on a second call", which),
          .compile = CompileOptions{.mode = Mode::graph},
          .form = {.weights = inputs}};
}

void require_own_packing(const Trial& trial, Way way, const Outcome& alone,
                         const std::set<int>& packed) {
  constexpr size_t kFewTwins = 3;
  constexpr int64_t kMostSweptElements = 500;

  const Subject& subject = trial.subject;
  std::vector<Case> twins = twins_of(subject, trial.call, packed);
  if (trial.call.count() > kMostSweptElements || trial.budget.twin_sweeps-- <= 0) {
    Random random(std::hash<std::string>()(text_of(trial.call)));
    std::vector<Case> few;
    while (!twins.empty() && few.size() < kFewTwins) {
      few.push_back(twins[random.below(std::ssize(twins))]);
    }
    twins = few;
  }

  Trial single{subject, trial.call, alone, trial.budget};
  for (const Case& twin : twins) {
    if (is_runnable(subject, twin) && run_case(subject, twin).outputs) {
      way.name = fmt::format("on the same weight as the call ({})", text_of(twin));
      way.form.twin = twin;
      require_agreement("weights", single, way);
    }
  }
}

}  // namespace

std::vector<Case> twins_of(const Subject& subject, const Case& call, const std::set<int>& packed) {
  const Schema& schema = subject.schema;
  Changes changes = setting_changes(schema, call);
  std::ranges::move(contents_changes(schema, call), std::back_inserter(changes));

  const Case decoy = decoy_of(schema, call);
  for (const size_t index : data_inputs(schema, call)) {
    changes.push_back({[&decoy, index](Case& next) { next.inputs[index] = decoy.inputs[index]; }});
  }
  for (const Axis axis : axes_of(schema, call)) {
    for (const int64_t size : {1, 19}) {
      if (!packed.contains(static_cast<int>(axis.input)) && call.inputs[axis.input].count() > 0) {
        changes.push_back(resizing(subject, call, axis, size));
      }
    }
  }

  std::vector<Case> twins;
  for (const Change& change : changes) {
    change.front()(twins.emplace_back(call));
  }
  return twins;
}

bool check_weights(Trial& trial) {
  const Subject& subject = trial.subject;
  const std::vector<size_t> data = data_inputs(subject.schema, trial.call);

  // Only a kernel that is prepared can pack.
  if (data.empty() || std::ranges::none_of(subject.kernels, &KernelInfo::may_decline)) {
    return false;
  }

  subject.watcher->seen.packed_inputs.clear();
  const Way way = with_constants("all inputs", data);
  Way hiding = way;
  hiding.hides_packed = subject.home == Device(subject.runtime);
  const Outcome alone = run_case(subject, trial.call, hiding);
  const std::set<int> packed = subject.watcher->seen.packed_inputs;
  const bool compared = require_agreement("weights", trial, way, alone);
  trial.has_packed = !packed.empty();
  if (!trial.has_packed || !alone.outputs) {
    return compared;
  }

  for (const size_t input : data.size() > 1 ? data : std::vector<size_t>()) {
    const std::string name = fmt::format("only '{}'", input_name(subject.schema, input));
    require_agreement("weights", trial, with_constants(name, {input}));
  }
  require_own_packing(trial, way, alone, packed);
  return compared;
}

}  // namespace tenon::opctl::check
