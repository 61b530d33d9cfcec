#include "opctl/check/kernel_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "opctl/precedence.hpp"

namespace tenon::opctl::check {
namespace {

/// What to say of a name that no plugin provides.
std::string unknown_name_text(const char* kind, const std::string& name,
                              const std::vector<std::string>& known) {
  const std::string guess = did_you_mean(name, known);
  return fmt::format("no plugin provides the {} '{}'{}", kind, name,
                     guess.empty() ? "; if another does, add it with --plugin" : guess);
}

std::optional<std::string> why_unknown(const Runtime& runtime, const std::string& op,
                                       const std::string& device) {
  std::vector<std::string> names;
  if (!runtime.find_op(op)) {
    std::ranges::transform(runtime.operators(), std::back_inserter(names), &Operator::name);
    return unknown_name_text("operator", op, names);
  }

  // An install may have been built without the project's CUDA plugin.
  names = {"cuda"};
  std::ranges::transform(runtime.devices(), std::back_inserter(names), &DeviceInfo::name);
  if (!device.empty() && std::ranges::count(names, device) == 0) {
    return unknown_name_text("device", device, names);
  }
  return std::nullopt;
}

bool competes_with(const KernelInfo& one, const KernelInfo& other) {
  return one.device == other.device && (one.dtypes.bits & other.dtypes.bits) != 0;
}

/// Whether a kernel was meant to give way: an operator's own to a guest, or a body that was made
/// for every dtype to one that its author made for a few.
bool is_overridden(const Schema& schema, const KernelInfo& kernel, const KernelInfo& winner) {
  if (winner.plugin != kernel.plugin) {
    return kernel.plugin == schema.plugin;
  }
  return kernel.fusable && kernel.priority == 0 && winner.priority > 0;
}

std::optional<std::string> why_shadowed(const Operator& op, const KernelInfo& kernel) {
  DTypeSet open = kernel.dtypes;
  for (const KernelInfo& ahead : op.kernels()) {
    if (ahead == kernel) {
      break;
    }
    if (competes_with(ahead, kernel) && !ahead.may_decline && ahead.revision >= kernel.revision) {
      if (is_overridden(op.schema(), kernel, ahead)) {
        return std::nullopt;
      }
      open = open.without(ahead.dtypes);
      if (open == DTypeSet()) {
        return fmt::format("that of plugin {} takes every call first, as {}", ahead.plugin,
                           precedence_text(ahead, kernel));
      }
    }
  }
  return std::nullopt;
}

std::string never_chosen_text(const KernelInfo& kernel, const std::string& reason) {
  return fmt::format("the {} of plugin {} for {} on {} is never chosen: {}",
                     kernel.fusable ? "body" : "kernel", kernel.plugin, to_string(kernel.dtypes),
                     kernel.device, reason);
}

}  // namespace

std::optional<std::string> why_never_chosen(const Runtime& runtime, const KernelInfo& kernel) {
  const std::optional<Operator> op = runtime.find_op(kernel.op, kernel.op_version);
  std::optional<std::string> reason = why_unknown(runtime, kernel.op, kernel.device);
  if (reason) {
    return never_chosen_text(kernel, *reason);
  }

  if (!op || op->schema().version != kernel.op_version) {
    reason = fmt::format("the operator has no version {}", kernel.op_version);
  } else if (kernel.fusable && !op->schema().elementwise) {
    reason = "the operator is not elementwise";
  } else {
    reason = why_shadowed(*op, kernel);
  }
  return reason ? std::optional(never_chosen_text(kernel, *reason)) : std::nullopt;
}

std::optional<std::string> why_never_tried(const Runtime& runtime, const RewriteInfo& rule) {
  const std::optional<std::string> reason = why_unknown(runtime, rule.op, rule.device);
  return reason ? std::optional("it is never tried: " + *reason) : std::nullopt;
}

std::optional<std::string> why_passed_over(const Operator& op, const KernelInfo& kernel,
                                           const Watcher::Sightings& seen) {
  if (kernel.plugin == op.schema().plugin || kernel.fusable ||
      seen.asked.contains({kernel.plugin, kernel.number})) {
    return std::nullopt;
  }

  std::optional<std::string> reason;
  if (op.schema().has_view && seen.asked.empty()) {
    reason = "the operator's view took every call first";
  }
  for (const KernelInfo& rival : op.kernels()) {
    if (competes_with(rival, kernel) && seen.run.contains({rival.plugin, rival.number})) {
      // Behind one of its own plugin, it may be there for other processors.
      if (rival.plugin == kernel.plugin) {
        return std::nullopt;
      }
      if (rival.priority >= kernel.priority) {
        reason = fmt::format("that of plugin {} took every call first, as {}", rival.plugin,
                             precedence_text(rival, kernel));
      }
    }
  }
  return reason ? std::optional(never_chosen_text(kernel, *reason)) : std::nullopt;
}

std::optional<std::string> why_never_run(const Operator& op, const KernelInfo& kernel,
                                         const Watcher::Sightings& seen) {
  // Beside one of its own plugin that has run, it may be there for other processors.
  const auto stands_in = [&](const KernelInfo& other) {
    return other.plugin == kernel.plugin && competes_with(other, kernel) &&
           (other.fusable || seen.run.contains({other.plugin, other.number}));
  };
  if (kernel.plugin == op.schema().plugin || std::ranges::any_of(op.kernels(), stands_in) ||
      why_shadowed(op, kernel)) {
    return std::nullopt;
  }
  return fmt::format("the kernel of plugin {} for {} on {} never ran: {}", kernel.plugin,
                     to_string(kernel.dtypes), kernel.device,
                     seen.asked.contains({kernel.plugin, kernel.number})
                         ? "it declined every call; give one that it takes with --case"
                         : "no call came to it; the operator may compute in other dtypes");
}

}  // namespace tenon::opctl::check
