#include <fmt/format.h>

#include <cstdio>
#include <filesystem>

#include "opctl/command.hpp"
#include "opctl/engine_options.hpp"
#include "opctl/json.hpp"
#include "opctl/known_failures.hpp"
#include "opctl/progress.hpp"
#include "opctl/terminal.hpp"
#include "opctl/test_case.hpp"

namespace tenon::opctl {
namespace {

/// What came of the cases so far.
struct Verification {
  int passed = 0;
  int failed = 0;
  int unsupported = 0;

  /// The cases that did not pass, and that the list of known failures does not excuse.
  int surprises = 0;

  std::vector<Json> cases;
};

std::string_view status_text(CaseStatus status) {
  return status == CaseStatus::passed   ? "passed"
         : status == CaseStatus::failed ? "failed"
                                        : "unsupported";
}

class VerifyCommand : public Command {
 public:
  Options options() override {
    Options options = engine_.options();
    options.push_back(
        {.name = "DIR",
         .target = &folders_,
         .help = "A folder with a model.onnx and test_data_set_N folders, or a folder of those",
         .required = true});
    options.push_back(
        {"--known-failures", &known_failures_,
         "The cases that must fail: on each line a name or pattern, and then the reason", "FILE"});
    return options;
  }

  void run(const Settings& settings) override {
    const std::vector<std::filesystem::path> cases = find_test_cases(folders_);
    KnownFailures known =
        known_failures_.empty() ? KnownFailures() : KnownFailures(known_failures_);
    const Runtime runtime = engine_.open_runtime(settings);
    const CompileOptions options = engine_.compile_options(runtime);

    Verification tally;
    for (const std::filesystem::path& folder : cases) {
      const std::string name = folder.filename().string();
      const CaseResult result = [&] {
        const Progress progress(
            fmt::format("[{}/{}] {}", tally.cases.size() + 1, cases.size(), name));
        return run_test_case(runtime, folder, options);
      }();
      const bool is_known = known.record(name, result.status == CaseStatus::passed);
      record(tally, name, result, is_known);
      if (!settings.json) {
        print_progress(tally, cases.size(), name, result, is_known);
      }
    }

    const std::vector<std::string> stale = known.stale_entries();
    print_summary(tally, stale, settings.json);
    if (tally.surprises > 0 || !stale.empty()) {
      throw Error(ErrorCode::invalid_input, verdict(tally, stale));
    }
  }

 private:
  static void record(Verification& tally, const std::string& name, const CaseResult& result,
                     bool is_known) {
    tally.passed += result.status == CaseStatus::passed ? 1 : 0;
    tally.failed += result.status == CaseStatus::failed ? 1 : 0;
    tally.unsupported += result.status == CaseStatus::unsupported ? 1 : 0;
    tally.surprises += result.status != CaseStatus::passed && !is_known ? 1 : 0;
    tally.cases.push_back(Json::object({{"name", name},
                                        {"status", status_text(result.status)},
                                        {"known", is_known},
                                        {"message", result.message}}));
  }

  static void print_progress(const Verification& tally, size_t total, const std::string& name,
                             const CaseResult& result, bool is_known) {
    const bool is_excused = is_known && result.status != CaseStatus::passed;
    const std::string cause = result.message.substr(0, result.message.find('\n'));
    fmt::print("[{:>{}}/{}] {:<11} {}{}{}\n", tally.cases.size(), fmt::to_string(total).size(),
               total, is_excused ? "known" : status_text(result.status), printable(name),
               cause.empty() ? "" : ": ", printable(cause));
    std::fflush(stdout);
  }

  static void print_summary(const Verification& tally, const std::vector<std::string>& stale,
                            bool as_json) {
    if (as_json) {
      Json::object({{"passed", tally.passed},
                    {"failed", tally.failed},
                    {"unsupported", tally.unsupported},
                    {"stale", stale},
                    {"cases", tally.cases}})
          .print();
      return;
    }
    fmt::print("\n{}: {} passed, {} failed, {} unsupported\n",
               counted(std::ssize(tally.cases), "case"), tally.passed, tally.failed,
               tally.unsupported);
  }

  [[nodiscard]] std::string verdict(const Verification& tally,
                                    const std::vector<std::string>& stale) const {
    std::string text = tally.surprises == 0
                           ? known_failures_ + " is out of date"
                           : counted(tally.surprises, "case") + " did not pass" +
                                 (known_failures_.empty() ? "" : ", beyond the known failures");
    for (const std::string& entry : stale) {
      text += "\n  " + entry;
    }
    return text;
  }

  std::vector<std::string> folders_;
  EngineOptions engine_;
  std::string known_failures_;
};

const CommandRegistration<VerifyCommand> kVerify(
    "verify", {.summary = "Run folders in the layout of ONNX's backend tests, and compare outputs",
               .examples = {"opctl verify test_relu",
                            "opctl verify data/node --mode eager --known-failures known.txt"}});

}  // namespace
}  // namespace tenon::opctl
