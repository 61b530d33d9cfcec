#include <fmt/format.h>

#include <algorithm>

#include "opctl/check/report.hpp"
#include "opctl/check/supervisor.hpp"
#include "opctl/command.hpp"

namespace tenon::opctl {
namespace {

class CheckCommand : public Command {
 public:
  Options options() override {
    return {
        {"PLUGIN", &request_.plugins, "A plugin's file, or its name as 'opctl plugins' lists it"},
        {"--all", &checks_all_, "Check every plugin that is found"},
        {"--op", &request_.operators, "Check only this operator; repeatable", "NAME"},
        {"--rewrite", &request_.rewrites, "Check only this rewrite; repeatable", "NAME"},
        {"--device", &request_.devices,
         "Compare this device with the host; repeatable. By default all are", "DEVICE"},
        {"--case", &cases_, "Run just this case of --op or --rewrite, as a finding prints it",
         "ARGUMENTS"},
        {"--in-process", &request_.is_in_process,
         "Start no child process, so that a debugger or a sanitizer sees a fault"},
        {.name = "--cases",
         .target = &request_.effort.random_cases,
         .help = "How many random cases follow the systematic ones (60)",
         .value = "N",
         .minimum = 0},
        {.name = "--graphs",
         .target = &request_.effort.graphs,
         .help = "The most graphs to try on each rewrite (20000)",
         .value = "N",
         .minimum = 1},
        {"--seed", &request_.effort.seed, "Choose other elements and random cases (0)", "N"},
        {.name = "--timeout",
         .target = &request_.seconds,
         .help = "How long one step of a case may take before it counts as a hang (20)",
         .value = "SECONDS",
         .minimum = 0.1}};
  }

  void run(const Settings& settings) override {
    complete_request(settings);
    const check::Survey survey = check::survey(request_);
    size_t name_width = 0;
    for (const check::Target& target : survey.targets) {
      name_width = std::max(name_width, check::title_of(target).size());
    }

    std::vector<check::Result> results;
    std::vector<check::Result> failures;
    for (const check::Target& target : survey.targets) {
      const check::Result& result =
          results.emplace_back(check::check_target(survey.request, target));
      if (!result.findings.empty()) {
        failures.push_back(result);
      }
      if (!settings.json) {
        check::print_result(request_, result, name_width);
      }
    }

    if (settings.json) {
      check::print_results_as_json(request_, results);
    } else {
      fmt::print("\n{}\n", check::summary_of(results));
    }
    if (!failures.empty()) {
      throw std::runtime_error(check::targets_text(failures) + " failed the check");
    }
  }

 private:
  void complete_request(const Settings& settings) {
    if (request_.plugins.empty() != checks_all_) {
      throw UsageError("check takes either plugins or --all\nRun 'opctl check --help' for usage.");
    }
    if (!cases_.empty()) {
      if (cases_.size() > 1 || request_.operators.size() + request_.rewrites.size() != 1) {
        throw UsageError("--case is given once, with one --op or --rewrite");
      }
      request_.only_case = cases_.front();
    }
    request_.settings = settings;
  }

  check::Request request_;
  bool checks_all_ = false;

  /// A list, since a call without arguments is the empty string.
  std::vector<std::string> cases_;
};

const CommandRegistration<CheckCommand> kCheck(
    "check",
    {.summary =
         "Find the bugs of a plugin's operators, kernels and rewrites, with inputs of its own",
     .examples = {"opctl check build/libacme.so", "opctl check --all --device cuda",
                  "opctl check layout --op stack --case \"1., 2., axis=-1\""}});

}  // namespace
}  // namespace tenon::opctl
