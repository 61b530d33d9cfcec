/// The parent's side of a check. No plugin is loaded in this process, so none can harm it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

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
  std::vector<std::string> devices;

  /// The one case to run, in place of a search.
  std::optional<std::string> only_case;

  Effort effort;

  /// The time limit of one step of one case.
  double seconds = 20;
};

/// An operator to check.
struct Target {
  std::string name;
  int version = 1;

  /// The plugin that it is checked for, as the user named it.
  std::string plugin;
};

/// What there is to check, and the request with its plugin files and devices filled in.
struct Survey {
  Request request;
  std::vector<Target> targets;
};

/// A property that an operator lacks.
struct Finding {
  std::string property;
  std::string message;

  /// The arguments of the simplest call that shows it, if a call does.
  std::optional<std::string> call;
};

struct Result {
  Target target;

  /// How many cases the hooks accepted, and how many of those had each property.
  int64_t cases = 0;
  std::map<std::string, int64_t> passes = {};

  /// At most one for each property.
  std::vector<Finding> findings = {};
};

/// Finds the operators that the plugins define or give a kernel, or that run on their devices.
Survey survey(const Request& request);

/// Checks an operator, and shrinks what it finds. The request is that of a survey.
Result check_operator(const Request& request, const Target& target);

}  // namespace tenon::opctl::check
