#include "opctl/check/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>

#include "generate/schema_text.hpp"
#include "opctl/json.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl::check {
namespace {

/// A word as a POSIX shell reads it back.
std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./=:").find(letter) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) {
    return word;
  }
  if (word.find_first_of("\"$`\\!") == std::string::npos) {
    return '"' + word + '"';
  }

  std::string quoted = "'";
  for (const char letter : word) {
    quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return quoted + "'";
}

std::string replay_command(const Request& request, const Target& target, const Finding& finding) {
  std::string command = "opctl check " + shell_word(target.plugin);
  const auto add = [&](std::string_view option, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      command += fmt::format(" {} {}", option, shell_word(value));
    }
  };

  // The other plugins that were named may be ones that this one needs.
  for (const std::string& plugin : request.plugins) {
    command += plugin == target.plugin ? "" : " " + shell_word(plugin);
  }
  add("--plugin", request.settings.plugins);
  add("--option", request.settings.plugin_options);
  add("--device", request.devices);
  add(target.is_rewrite ? "--rewrite" : "--op", {target.name});
  if (request.seconds != Request().seconds) {
    add("--timeout", {fmt::to_string(request.seconds)});
  }
  if (finding.call) {
    add("--case", {*finding.call});
  }
  return command;
}

Json json_of(const Request& request, const Result& result) {
  std::vector<Json> findings;
  findings.reserve(result.findings.size());
  for (const Finding& finding : result.findings) {
    findings.push_back(Json::object({{"property", finding.property},
                                     {"message", finding.message},
                                     {"case", finding.call ? Json(*finding.call) : Json()},
                                     {"replay", replay_command(request, result.target, finding)}}));
  }

  Json passes = Json::object({});
  for (const auto& [property, count] : result.passes) {
    passes.set(property, count);
  }
  return Json::object({{"name", result.target.name},
                       {"version", result.target.version},
                       {"cases", result.cases},
                       {"compared", result.compared},
                       {"inconclusive", result.inconclusive},
                       {"elsewhere", result.elsewhere},
                       {"split", result.split},
                       {"passes", passes},
                       {"findings", findings}});
}

/// What a pass rests on, such as ", 110 compared (97 with its decomposition)".
std::string comparisons_text(const Result& result) {
  constexpr std::array<std::pair<const char*, const char*>, 3> kStandards = {
      {{"decomposition", "with its decomposition"},
       {"replacement", "with the kernel that is replaced"},
       {"devices", "on another device too"}}};

  if (result.target.is_rewrite && result.cases == 0) {
    return ": no graph that it applies to was found";
  }
  if (result.cases == result.elsewhere) {
    return ": no kernel of this plugin ran on the devices that are present";
  }

  std::vector<std::string> parts;
  for (const auto& [property, words] : kStandards) {
    if (const auto count = result.passes.find(property); count != result.passes.end()) {
      parts.push_back(fmt::format("{} {}", count->second, words));
    }
  }

  std::string text = fmt::format(", {} compared", result.compared);
  text += parts.empty() ? "" : " (" + joined(parts) + ")";
  if (result.inconclusive > 0) {
    text += fmt::format(", {} too ill-conditioned", result.inconclusive);
  }
  if (result.elsewhere > 0) {
    text += fmt::format(", {} left to other kernels", result.elsewhere);
  }
  return text + (result.split == 0 && result.passes.contains("races") ? ", no loop split" : "");
}

}  // namespace

std::string title_of(const Target& target) {
  return (target.is_rewrite ? "rewrite " : "") + printable(target.name);
}

void print_result(const Request& request, const Result& result, size_t name_width) {
  const Target& target = result.target;
  const bool has_passed = result.findings.empty();
  const char* pass = result.cases == result.elsewhere ? "none" : "ok";
  fmt::print("{:<4}  {:<{}}  {}{}{}\n", has_passed ? pass : "FAIL", title_of(target), name_width,
             counted(result.cases, "case"), has_passed ? comparisons_text(result) : "",
             target.version == 1 ? "" : fmt::format(" (version {})", target.version));

  for (const Finding& finding : result.findings) {
    fmt::print("      {}: {}\n", finding.property, printable(finding.message));
    fmt::print("        {}\n", printable(replay_command(request, target, finding)));
  }
  std::fflush(stdout);
}

std::string targets_text(const std::vector<Result>& results) {
  const int64_t rewrites = std::ranges::count_if(results, &Target::is_rewrite, &Result::target);
  const int64_t operators = std::ssize(results) - rewrites;
  if (rewrites == 0) {
    return counted(operators, "operator");
  }
  return (operators == 0 ? "" : counted(operators, "operator") + " and ") +
         counted(rewrites, "rewrite");
}

std::string summary_of(const std::vector<Result>& results) {
  int64_t cases = 0;
  int64_t findings = 0;
  for (const Result& result : results) {
    cases += result.cases;
    findings += std::ssize(result.findings);
  }
  return fmt::format("{}, {}, {}", targets_text(results), counted(cases, "case"),
                     counted(findings, "finding"));
}

void print_results_as_json(const Request& request, const std::vector<Result>& results) {
  std::vector<Json> operators;
  std::vector<Json> rewrites;
  for (const Result& result : results) {
    (result.target.is_rewrite ? rewrites : operators).push_back(json_of(request, result));
  }
  Json::object({{"operators", operators}, {"rewrites", rewrites}}).print();
}

}  // namespace tenon::opctl::check
