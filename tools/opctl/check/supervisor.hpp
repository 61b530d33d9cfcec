/// The parent's side of a check. Unless that is asked for, no plugin is loaded in this process, so
/// none can harm it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opctl/check/child_process.hpp"
#include "opctl/check/explorer.hpp"
#include "opctl/settings.hpp"

namespace tenon::opctl::check {

/// What the user asked for.
struct Request {
  Settings settings;

  /// Files, or names of plugins that the search finds. None stands for all.
  std::vector<std::string> plugins;

  /// Narrow the check, unless they are empty.
  std::vector<std::string> operators;
  std::vector<std::string> rewrites;
  std::vector<std::string> devices;

  /// The one case to run, in place of a search.
  std::optional<std::string> only_case;

  Effort effort;

  /// The time limit of one step of one case.
  double seconds = 20;

  /// Does the children's work in this process, where a debugger or a sanitizer sees it.
  bool is_in_process = false;

  /// The names in the manifests of the plugins that are checked, which a survey fills in.
  std::vector<std::string> plugin_names;
};

/// A property that an operator or a rewrite lacks.
struct Finding {
  std::string property;
  std::string message;

  /// The arguments of the simplest call that shows it, if a call does.
  std::optional<std::string> call;
};

/// An operator or a rewrite to check.
struct Target {
  bool is_rewrite = false;
  std::string name;
  int version = 1;

  /// The plugin that it is checked for, as the user named it and as its manifest does.
  std::string plugin;
  std::string plugin_name;

  /// What the declarations alone show. It cannot be run if it is only a misspelt name.
  std::vector<Finding> findings = {};
  bool can_run = false;
};

/// What there is to check, and the request with its plugins and devices filled in.
struct Survey {
  Request request;
  std::vector<Target> targets;
};

struct Result {
  Target target;

  /// How many cases the hooks accepted, and how many of those had each property.
  int64_t cases = 0;
  std::map<std::string, int64_t> passes = {};

  /// In how many the outputs were compared with others, and in how many rounding left that open.
  int64_t compared = 0;
  int64_t inconclusive = 0;

  /// In how many a kernel split a loop, and how many only other plugins' kernels took.
  int64_t split = 0;
  int64_t elsewhere = 0;

  /// At most one for each property.
  std::vector<Finding> findings = {};
};

/// Has a child do some work, unless the request is for this process.
Ending run_apart(const Request& request, const std::function<void(const Send&)>& work,
                 const Send& receive, double seconds);

/// Finds the plugins' rewrites, and the operators that they define or give a kernel, or that run on
/// their devices.
Survey survey(const Request& request);

/// Checks a target, and shrinks what it finds. The request is that of a survey.
Result check_target(const Request& request, const Target& target);

}  // namespace tenon::opctl::check
