#include "opctl/check/supervisor.hpp"

#include <algorithm>
#include <functional>

#include "opctl/check/examiner.hpp"
#include "opctl/check/messages.hpp"
#include "opctl/check/rewrites/examination.hpp"

namespace tenon::opctl::check {
namespace {

constexpr const char* kCrash = "crash";
constexpr const char* kHang = "hang";

/// What a child has told, with the parts that only guide further children.
struct Testimony : Result {
  /// The cases that were tried for races, by their sizes.
  std::map<int64_t, std::string> raced = {};

  size_t orders = 0;
  std::map<std::string, std::string> digests_by_call = {};
};

/// Has a child work on a target, and gathers what it tells. A crash or hang is the last finding.
Testimony supervise(const Request& request, const Target& target,
                    const std::function<void(const Send&)>& work) {
  Testimony result{{.target = target}};
  std::optional<std::string> call;
  std::string step;
  const auto receive = [&](const Message& message) {
    const std::string& kind = message.at(0);
    if (kind == kCaseMessage) {
      call = message.size() > 1 ? std::optional(message[1]) : std::nullopt;
      step = target.is_rewrite ? "rewrite" : "hooks";
    } else if (kind == kStepMessage) {
      step = message.at(1);
    } else if (kind == kFindingMessage) {
      result.findings.push_back({message.at(1), message.at(2), call});
    } else if (kind == kComparedMessage) {
      ++result.compared;
    } else if (kind == kInconclusiveMessage) {
      ++result.inconclusive;
    } else if (kind == kSplitMessage) {
      ++result.split;
    } else if (kind == kElsewhereMessage) {
      ++result.elsewhere;
    } else if (kind == kDigestMessage) {
      result.digests_by_call[*call] = message.at(1);
    } else if (kind == kRacedMessage) {
      result.raced.emplace(std::stoll(message.at(1)), *call);
    } else if (kind == kOrdersMessage) {
      result.orders = std::stoul(message.at(1));
    } else if (kind == kPassMessage) {
      ++result.cases;
      std::for_each(message.begin() + 1, message.end(),
                    [&](const std::string& property) { ++result.passes[property]; });
    }
  };

  const Ending ending = run_apart(request, work, receive, request.seconds);
  if (ending.kind != Ending::Kind::finished) {
    const std::string moment = call ? "in the check of '" + step + "', " : "before any call, ";
    result.findings.push_back(
        {ending.kind == Ending::Kind::hung ? kHang : kCrash, moment + ending.description, call});
  }
  return result;
}

Testimony supervise_operator(const Request& request, const Target& target,
                             const std::function<void(Examiner&)>& task) {
  return supervise(request, target, [&](const Send& send) {
    const Subject subject(request.settings, target.name, target.version, request.devices);
    Examiner examiner(subject, request.plugin_names, send);
    task(examiner);
  });
}

/// Each simpler crash or hang costs a new child, and a hang the whole time limit as well.
Finding shrunk(const Request& request, const Target& target, Finding finding) {
  constexpr int kMostCrashes = 50;
  constexpr int kMostHangs = 3;

  const int most_children = finding.property == kHang ? kMostHangs : kMostCrashes;
  for (int children = 0; children < most_children; ++children) {
    const Testimony result = supervise_operator(request, target, [&](Examiner& examiner) {
      examiner.shrink(*finding.call, finding.property);
    });

    bool has_ended_child = false;
    for (const Finding& simpler : result.findings) {
      if (simpler.property == finding.property && simpler.call) {
        finding = simpler;
        has_ended_child = finding.property == kCrash || finding.property == kHang;
      }
    }
    if (!has_ended_child) {
      break;
    }
  }
  return finding;
}

/// The first of each property. Of races it is the last, whose case is the largest, and so the most
/// likely to show it again.
std::vector<Finding> one_of_each_property(const std::vector<Finding>& findings) {
  std::vector<Finding> chosen;
  for (const Finding& finding : findings) {
    const auto earlier = std::ranges::find(chosen, finding.property, &Finding::property);
    if (earlier == chosen.end()) {
      chosen.push_back(finding);
    } else if (finding.property == "races") {
      *earlier = finding;
    }
  }
  return chosen;
}

/// What a kernel sets up on first use may last as long as its process, so each race has a new one.
std::vector<Finding> check_first_use(const Request& request, const Target& target,
                                     const std::string& call) {
  constexpr int kReplayedRaces = 8;

  std::vector<Finding> findings;
  for (int seed = request.only_case ? kReplayedRaces : 2; seed > 0 && findings.empty(); --seed) {
    findings = supervise_operator(request, target, [&](Examiner& examiner) {
                 examiner.race_first(call, seed - 1);
               }).findings;
  }
  return findings;
}

/// New processes make the same calls in different orders.
std::vector<Finding> check_history(const Request& request, const Target& target,
                                   const std::string& call) {
  const auto in_order = [&](size_t order) {
    return supervise_operator(request, target,
                              [&](Examiner& examiner) { examiner.digest_twins(call, order); });
  };

  const Testimony first = in_order(0);
  std::vector<Finding> findings = first.findings;
  for (size_t order = 1; order < first.orders && findings.empty(); ++order) {
    const Testimony other = in_order(order);
    findings = other.findings;
    for (const auto& [twin, digest] : other.digests_by_call) {
      if (first.digests_by_call.contains(twin) && first.digests_by_call.at(twin) != digest) {
        findings.push_back({"history",
                            "what the call (" + twin +
                                ") gives depends on the calls before it, as when the key of a "
                                "cache leaves something out",
                            call});
      }
    }
  }
  return findings;
}

/// The checks that need a process in which the operator has not run.
std::vector<Finding> check_afresh(const Request& request, const Testimony& search) {
  const std::map<int64_t, std::string>& raced = search.raced;
  std::vector<Finding> findings = check_first_use(request, search.target, raced.rbegin()->second);

  // Another formula would have shown a stale result.
  const auto count_of = [&](const char* property) {
    return search.passes.contains(property) ? search.passes.at(property) : 0;
  };
  if (findings.empty() &&
      count_of("replacement") + count_of("decomposition") <= count_of("outputs") / 2) {
    // The smallest case has few numbers, which may hide a difference.
    const auto small = std::next(raced.begin(), raced.size() > 1 ? 1 : 0);
    findings = check_history(request, search.target, small->second);
  }
  return findings;
}

Result check_operator(const Request& request, const Target& target) {
  Testimony result = supervise_operator(request, target, [&](Examiner& examiner) {
    if (request.only_case) {
      examiner.replay(*request.only_case);
    } else {
      examiner.search(request.effort);
    }
  });

  result.findings = one_of_each_property(result.findings);
  for (Finding& finding : result.findings) {
    if (!request.only_case && finding.call && finding.property != "example" &&
        finding.property != "races") {
      finding = shrunk(request, target, finding);
    }
  }

  if (result.findings.empty() && !result.raced.empty()) {
    result.findings = check_afresh(request, result);
  }
  if (result.findings.empty() && request.only_case && result.elsewhere > 0) {
    result.findings.push_back(
        {"untested", "another plugin's kernel takes this call", std::nullopt});
  }
  if (result.findings.empty() &&
      (request.only_case ? result.cases : result.passes["kernel"]) == 0) {
    result.findings.push_back({"untested",
                               request.only_case ? "the hooks reject this call, or it is too large"
                                                 : "no valid input was found: give it an example",
                               std::nullopt});
  }
  return result;
}

}  // namespace

Ending run_apart(const Request& request, const std::function<void(const Send&)>& work,
                 const Send& receive, double seconds) {
  if (request.is_in_process) {
    work(receive);
    return {};
  }
  return run_in_child(work, receive, seconds);
}

Result check_target(const Request& request, const Target& target) {
  Result result{.target = target};
  if (target.can_run && target.is_rewrite) {
    result = supervise(request, target,
                       [&](const Send& send) { examine_rewrite(request, target, send); });
  } else if (target.can_run) {
    result = check_operator(request, target);
  }

  result.findings.insert(result.findings.begin(), target.findings.begin(), target.findings.end());
  result.findings = one_of_each_property(result.findings);
  return result;
}

}  // namespace tenon::opctl::check
