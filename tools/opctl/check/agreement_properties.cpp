#include <fmt/format.h>

#include <algorithm>

#include "opctl/check/compare.hpp"
#include "opctl/check/judge.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

Kinship kinship_of(const Way& way) {
  if (way.is_without_guests) {
    return Kinship::replacement;
  }
  return way.is_decomposed ? Kinship::other_formula : Kinship::same_formula;
}

/// Whether a way rejects elements that no kernel has seen, as none runs for empty outputs.
bool rejects_unread_elements(const Trial& trial, const Way& way) {
  const auto is_empty = [](const Array& output) { return output.count() == 0; };
  if (!trial.outcome.outputs || !std::ranges::all_of(*trial.outcome.outputs, is_empty)) {
    return false;
  }

  Case zeros = trial.call;
  for (const size_t index : data_inputs(trial.subject.schema, zeros)) {
    std::ranges::fill(zeros.inputs[index].elements, 0);
  }
  return !run_case(trial.subject, zeros, way).error;
}

/// Whether a way may pass a case over.
bool has_declined(const Trial& trial, const Way& way, const Outcome& other) {
  if (trial.outcome.failed_with(ErrorCode::out_of_memory) ||
      (other.failed_with(ErrorCode::out_of_memory) && trial.call.is_extreme())) {
    return true;
  }

  // A step of a decomposition may be too large for any memory, although the result is empty.
  if (way.is_decomposed && trial.call.is_extreme() && other.error &&
      other.error->cause().ends_with("does not fit in 64 bits")) {
    return true;
  }

  // A decomposition may make an index of a number that has none.
  if (way.is_decomposed && other.failed_with(ErrorCode::invalid_input)) {
    const Evidence evidence = evidence_of(trial.subject.schema, trial.call, kinship_of(way));
    return evidence.has_nan || evidence.has_infinity || rejects_unread_elements(trial, way);
  }

  // A device may serve only some dtypes, and a decomposition only some calls.
  return (way.device || way.is_decomposed || way.is_without_guests) &&
         ((other.failed_with(ErrorCode::unsupported) && !is_missing_operator(*other.error)) ||
          (!other.error && !other.outputs));
}

/// How the errors of two outcomes differ, if they do. `standard` names the expected one.
std::optional<std::string> find_error_difference(const Outcome& actual, const Outcome& expected,
                                                 const char* standard) {
  if (!expected.error) {
    return actual.error ? std::optional("it fails: " + actual.error->cause()) : std::nullopt;
  }
  if (actual.failed_with(expected.error->code())) {
    return std::nullopt;
  }
  return fmt::format("it {}, but {} fails: {}",
                     actual.error ? "fails (" + actual.error->cause() + ")" : "succeeds", standard,
                     expected.error->cause());
}

Judgement judge_way(const Trial& trial, const Way& way, const Arrays& outputs) {
  const Schema& schema = trial.subject.schema;
  const auto repeated = [&](const Way& how) {
    return [&, how](Nudge& nudge) {
      return run_case(trial.subject, nudge.moved(schema, trial.call), how).outputs;
    };
  };

  const Contestant plain{*trial.outcome.outputs, repeated({})};
  Contestant other{outputs};
  if (way.sharing == Sharing::none || way.sharing == Sharing::backward) {
    other.repeat = repeated(way);
  }

  const bool is_standard = way.is_without_guests || way.is_decomposed;
  const Contestant& expected = is_standard ? other : plain;
  return judge(evidence_of(schema, trial.call, kinship_of(way)),
               output_names(schema, expected.outputs.size()), is_standard ? plain : other,
               expected);
}

Way with_neighbours(bool fuses) {
  return {.name = fuses ? "fused with its neighbours" : "between neighbours, unfused",
          .compile = CompileOptions{.rewrite = false, .fuse = fuses},
          .form = {.has_neighbours = true}};
}

/// The compiled mode as a model meets it, and as it is without constant weights.
std::vector<Way> compiled_ways(const Trial& trial) {
  std::vector<Way> ways = {
      {.name = "in compiled mode, on a second call", .compile = CompileOptions()}};
  const std::vector<size_t> data = data_inputs(trial.subject.schema, trial.call);
  if (data.size() > 1) {
    ways.push_back({.name = "in compiled mode with all inputs but the first constant",
                    .compile = CompileOptions(),
                    .form = {.weights = {data.begin() + 1, data.end()}}});
  }
  return ways;
}

}  // namespace

bool is_missing_operator(const Error& error) {
  return error.cause().starts_with("unsupported operator");
}

bool require_agreement(const char* property, Trial& trial, const Way& way) {
  return !trial.outcome.failed_with(ErrorCode::out_of_memory) &&
         require_agreement(property, trial, way, run_case(trial.subject, trial.call, way));
}

bool require_agreement(const char* property, Trial& trial, const Way& way, const Outcome& other) {
  if (has_declined(trial, way, other)) {
    return false;
  }

  // The kernel that a guest replaces is the standard, and otherwise the plain call is.
  const auto error_difference = way.is_without_guests
                                    ? find_error_difference(trial.outcome, other, "that one")
                                    : find_error_difference(other, trial.outcome, "a plain call");
  if (error_difference) {
    throw Violation(property, way.name + ", " + *error_difference);
  }
  if (other.error || trial.subject.schema.side_effects) {
    return false;
  }

  const Judgement judgement = judge_way(trial, way, *other.outputs);
  if (judgement.difference) {
    throw Violation(property, way.name + ", " + *judgement.difference);
  }
  (judgement.is_conclusive ? trial.is_compared : trial.is_inconclusive) = true;
  return judgement.is_conclusive;
}

bool check_strides(Trial& trial) {
  const auto is_dense = [](const Operand& input) { return input.layout == Layout::dense; };
  return !std::ranges::all_of(trial.call.inputs, is_dense) &&
         require_agreement("strides", trial,
                           {.name = "with dense inputs", .has_dense_inputs = true});
}

bool check_modes(Trial& trial) {
  for (const Way& way : compiled_ways(trial)) {
    require_agreement("modes", trial, way);
  }
  return require_agreement("modes", trial,
                           {.name = "in graph mode",
                            .compile = CompileOptions{.mode = Mode::graph},
                            .form = {.constants = Constants::none}});
}

bool check_fusion(Trial& trial) {
  const Subject& subject = trial.subject;
  if (!offers_neighbours(subject.runtime) || !subject.home.has_host_memory()) {
    return false;
  }
  const bool compared = require_agreement("fusion", trial, with_neighbours(false));

  // Other operators stay out of groups, though the calls of a decomposition need not.
  const bool may_fuse = subject.schema.elementwise || subject.kernels.empty();
  return may_fuse ? require_agreement("fusion", trial, with_neighbours(true)) : compared;
}

std::set<std::string> serving_plugins(const Trial& trial) {
  std::set<std::string> plugins;
  for (const auto& [plugin, number] : trial.subject.watcher->seen.serving) {
    plugins.insert(plugin);
  }

  // A body runs unseen, so it is taken to have run if it could have.
  for (const KernelInfo& kernel : trial.subject.kernels) {
    if (kernel.fusable && trial.outcome.outputs &&
        (kernel.dtypes.contains(trial.call.inputs.front().dtype) ||
         kernel.dtypes.contains(trial.outcome.outputs->front().dtype))) {
      plugins.insert(kernel.plugin);
    }
  }
  return plugins;
}

bool check_replacement(Trial& trial) {
  const Subject& subject = trial.subject;
  const auto is_guest = [&](const std::string& plugin) { return plugin != subject.schema.plugin; };
  return subject.without_guests && std::ranges::any_of(serving_plugins(trial), is_guest) &&
         require_agreement(
             "replacement", trial,
             {.name = "against the kernel that it replaces", .is_without_guests = true});
}

bool check_decomposition(Trial& trial) {
  return trial.subject.schema.has_decomposition && trial.outcome.outputs &&
         require_agreement("decomposition", trial,
                           {.name = "against the decomposition", .is_decomposed = true});
}

bool check_devices(Trial& trial) {
  const Subject& subject = trial.subject;
  std::vector<Way> ways(1);
  for (const Way& way : compiled_ways(trial)) {
    ways.push_back(way);
  }

  // A device may compile each group anew, so one dtype stands for all.
  if (subject.schema.elementwise && offers_neighbours(subject.runtime) &&
      trial.call.inputs.back().dtype == DType::float32) {
    ways.push_back(with_neighbours(true));
  }

  bool compared = false;
  for (const Device& device : subject.other_devices) {
    for (Way way : ways) {
      way.name = fmt::format("on {} {}", device.name(), way.name);
      way.device = device;
      if (!require_agreement("devices", trial, way)) {
        break;
      }
      compared = true;
    }
  }
  return compared;
}

}  // namespace tenon::opctl::check
