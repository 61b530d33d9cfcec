/// Kernels and rewrites that no call comes to. Each function gives the reason, if there is one.
#pragma once

#include <optional>
#include <string>
#include <tenon/tenon.hpp>

#include "opctl/check/watcher.hpp"

namespace tenon::opctl::check {

/// As the plugins' declarations show. The deferred plugins must be open.
std::optional<std::string> why_never_chosen(const Runtime& runtime, const KernelInfo& kernel);
std::optional<std::string> why_never_tried(const Runtime& runtime, const RewriteInfo& rule);

/// As all cases together show, for a guest behind kernels that might have declined.
std::optional<std::string> why_passed_over(const Operator& op, const KernelInfo& kernel,
                                           const Watcher::Sightings& seen);

/// For a guest that has taken no call, though no other kernel stood in its way.
std::optional<std::string> why_never_run(const Operator& op, const KernelInfo& kernel,
                                         const Watcher::Sightings& seen);

}  // namespace tenon::opctl::check
