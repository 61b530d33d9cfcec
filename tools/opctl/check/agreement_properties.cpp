#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "opctl/check/compare.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

Tolerance tolerance_for(const Trial& trial, const Way& way) {
  const bool is_elementwise = trial.subject.schema.elementwise;
  Tolerance tolerance{.spans_tensor = !is_elementwise};
  for (const Operand& input : trial.call.inputs) {
    tolerance.relative = std::max(tolerance.relative, rounding_of(input.dtype));
  }
  for (const Array& output : *trial.outcome.outputs) {
    tolerance.relative = std::max(tolerance.relative, rounding_of(output.dtype));
  }

  // With infinities and huge numbers, the order of operations decides the result.
  if (trial.call.is_extreme() && (!is_elementwise || way.is_decomposed)) {
    tolerance.relative = std::numeric_limits<double>::infinity();
  }
  return tolerance;
}

/// How an outcome differs from that of the plain call, if it does.
std::optional<std::string> find_disagreement(const Trial& trial, const Way& way,
                                             const Outcome& other) {
  const Outcome& plain = trial.outcome;
  if (plain.error) {
    if (other.failed_with(plain.error->code())) {
      return std::nullopt;
    }
    return fmt::format("it {}, but a plain call fails: {}",
                       other.error ? "fails (" + other.error->cause() + ")" : "succeeds",
                       plain.error->cause());
  }

  if (other.error) {
    return "it fails: " + other.error->cause();
  }
  if (trial.subject.schema.side_effects) {
    return std::nullopt;
  }
  return find_difference(trial.subject.schema, *other.outputs, *plain.outputs,
                         tolerance_for(trial, way));
}

/// Returns whether there was anything to compare.
bool require_agreement(const char* property, const Trial& trial, const Way& way) {
  if (trial.outcome.failed_with(ErrorCode::out_of_memory)) {
    return false;
  }
  const Outcome other = run_case(trial.subject, trial.call, way);

  // A device may serve only some dtypes, and a decomposition only some calls.
  const bool may_decline = way.device || way.is_decomposed;
  const bool declined =
      other.failed_with(ErrorCode::unsupported) || (!other.error && !other.outputs);
  if ((may_decline && declined) ||
      (other.failed_with(ErrorCode::out_of_memory) && trial.call.is_extreme())) {
    return false;
  }

  if (const std::optional<std::string> disagreement = find_disagreement(trial, way, other)) {
    throw Violation(property, way.name + ", " + *disagreement);
  }
  return true;
}

Way with_neighbours(bool fuses) {
  return {.name = fuses ? "fused with its neighbours" : "between neighbours, unfused",
          .compile = CompileOptions{.rewrite = false, .fuse = fuses},
          .form = {.has_neighbours = true}};
}

/// The compiled mode as a model meets it, and as it is without constant weights.
std::vector<Way> compiled_ways(const Trial& trial) {
  std::vector<Way> ways = {{.name = "in compiled mode", .compile = CompileOptions()}};
  if (data_inputs(trial.subject.schema, trial.call).size() > 1) {
    ways.push_back({.name = "in compiled mode with all inputs but the first constant",
                    .compile = CompileOptions(),
                    .form = {.constants = Constants::weights}});
  }
  return ways;
}

}  // namespace

bool check_strides(const Trial& trial) {
  const auto is_dense = [](const Operand& input) { return input.layout == Layout::dense; };
  return !std::ranges::all_of(trial.call.inputs, is_dense) &&
         require_agreement("strides", trial,
                           {.name = "with dense inputs", .has_dense_inputs = true});
}

bool check_modes(const Trial& trial) {
  for (const Way& way : compiled_ways(trial)) {
    require_agreement("modes", trial, way);
  }
  return require_agreement("modes", trial,
                           {.name = "in graph mode",
                            .compile = CompileOptions{.mode = Mode::graph},
                            .form = {.constants = Constants::none}});
}

bool check_fusion(const Trial& trial) {
  const Subject& subject = trial.subject;
  return offers_neighbours(subject.runtime) && subject.home.has_host_memory() &&
         require_agreement("fusion", trial, with_neighbours(false)) &&
         require_agreement("fusion", trial, with_neighbours(true));
}

bool check_threads(const Trial& trial) {
  return trial.subject.home.has_host_memory() &&
         require_agreement("threads", trial, {.name = "on several threads", .is_threaded = true});
}

bool check_decomposition(const Trial& trial) {
  return trial.subject.schema.has_decomposition && trial.outcome.outputs &&
         require_agreement("decomposition", trial,
                           {.name = "through the decomposition", .is_decomposed = true});
}

bool check_devices(const Trial& trial) {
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
