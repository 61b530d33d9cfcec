#include "opctl/check/rewrites/examination.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "opctl/check/filling.hpp"
#include "opctl/check/messages.hpp"
#include "opctl/check/rewrites/comparison.hpp"
#include "opctl/check/rewrites/samples.hpp"
#include "opctl/check/rewrites/variants.hpp"

namespace tenon::opctl::check {
namespace {

/// A rule does not say what it matches, but it asks more of a graph the nearer that comes. So a
/// network that draws new questions from it is kept, varied, and grown where a producer was sought.
class RewriteSearch {
 public:
  RewriteSearch(const RewriteComparison& comparison, const Effort& effort, const Send& send)
      : comparison_(comparison), send_(send), random_(effort.seed), graphs_left_(effort.graphs) {}

  void search(const std::string& plugin, int random_cases) {
    const Samples samples(comparison_.runtime(), plugin, random_);
    try_all(samples.seeds(comparison_.anchors()));
    while (graphs_left_ > 0 && (!leads_.empty() || (matches_.empty() && !spares_.empty()))) {
      Leads& leads = leads_.empty() ? spares_ : leads_;
      const auto [network, leaves] = leads.extract(leads.begin()).mapped();
      if (leaves.empty()) {
        try_all(variants(network));
      } else {
        try_all(leaves.size() == 1 ? samples.growths(network, leaves[0])
                                   : samples.joint_growths(network, leaves[0], leaves[1]));
      }
    }

    // Some faults take two changes.
    constexpr int kCasesPerParent = 6;
    for (int left = random_cases / kCasesPerParent;
         left > 0 && graphs_left_ > 0 && !matches_.empty(); --left) {
      try_all(variants(random_.pick(matches_)));
    }
  }

  /// Compares one network, which the rule must apply to.
  void replay(const Network& network) {
    send_({kCaseMessage, text_of(network)});
    const std::optional<BuiltNetwork> built = build(comparison_.runtime(), network);
    const std::optional<Attempts> attempts = built ? comparison_.attempts_on(*built) : std::nullopt;
    if (!built) {
      send_({kFindingMessage, "untested", "the hooks reject this graph, or it is too large"});
    } else if (attempts && !attempts->has_applied) {
      send_({kFindingMessage, "untested", "the rewrite does not apply to this graph"});
    } else if (!compare(network, attempts && attempts->is_without_rivals)) {
      send_({kFindingMessage, "untested", "this graph fails without the rewrite too"});
    }
  }

 private:
  struct Lead {
    Network network;

    /// One or two. Without any, the network is to be varied.
    std::vector<int> leaves_to_grow = {};
  };

  /// The most promising comes first.
  using Leads = std::multimap<size_t, Lead, std::greater<>>;

  /// Reports on a network that the rule applies to, if that runs. A finding ends the search.
  bool compare(const Network& network, bool is_without_rivals) {
    send_({kCaseMessage, text_of(network)});
    --graphs_left_;
    const std::optional<Judgement> judgement = comparison_.compare(network, is_without_rivals);
    if (!judgement) {
      return false;
    }

    if (judgement->difference) {
      send_({kPassMessage});
      send_({kFindingMessage, "rewrite", "with the rewrite, " + *judgement->difference});
      graphs_left_ = 0;
    } else {
      send_({kPassMessage, "rewrite"});
      send_({judgement->is_conclusive ? kComparedMessage : kInconclusiveMessage});
    }
    return true;
  }

  std::vector<Network> variants(const Network& network) {
    const Runtime& runtime = comparison_.runtime();
    return variants_of(runtime, network, *build(runtime, network), random_);
  }

  void try_all(const std::vector<Network>& networks) {
    for (size_t index = 0; index < networks.size() && graphs_left_ > 0; ++index) {
      try_one(networks[index]);
    }
  }

  void try_one(const Network& network) {
    constexpr int kSparesPerPath = 12;

    const std::string text = text_of(network);
    if (!tried_.insert(std::hash<std::string>()(text)).second) {
      return;
    }
    send_({kCaseMessage, text});
    const std::optional<BuiltNetwork> built = build(comparison_.runtime(), network);
    if (!built) {
      return;
    }

    --graphs_left_;
    const auto attempts = comparison_.attempts_on(*built);
    if (!attempts) {
      compare(network, false);
      return;
    }

    const size_t nodes = network.order().size();
    bool is_new = false;
    for (const auto& [op, attempt] : attempts->by_operator) {
      Path& path = paths_[op + (attempt.has_applied ? "+" : "-") + attempt.questions];
      if (nodes < path.least_nodes) {
        path.least_nodes = nodes;
        follow(network, *built, attempt, !std::exchange(is_new, true));
      } else if (matches_.empty() && path.spares++ < kSparesPerPath) {
        spares_.emplace(attempt.questions.size(), Lead{network});
      }
    }
    if (attempts->has_applied) {
      matches_.push_back(network);
      compare(network, attempts->is_without_rivals);
      try_floats(network, is_new, attempts->is_without_rivals);
    }
  }

  void follow(const Network& network, const BuiltNetwork& built, const RewriteAttempt& attempt,
              bool is_to_vary) {
    constexpr size_t kApplied = 1000;

    const size_t promise = attempt.questions.size();
    if (is_to_vary || attempt.has_applied) {
      leads_.emplace(promise + (attempt.has_applied ? kApplied : 0), Lead{network});
    }

    std::set<int> sought;
    for (const int32_t input : attempt.sought) {
      for (const int leaf : network.leaves()) {
        const Network::Node& node = network.nodes[leaf];
        if (input < 0 ? node.is_constant && node.operand.rank() > 1
                      : input < std::ssize(built.input_nodes) && built.input_nodes[input] == leaf) {
          sought.insert(leaf);
        }
      }
    }
    for (const int leaf : sought) {
      leads_.emplace(promise, Lead{network, {leaf}});
    }
    if (sought.size() > 1) {
      leads_.emplace(promise, Lead{network, {*sought.begin(), *sought.rbegin()}});
    }
  }

  /// Compares it on other inputs: of every kind, or of one.
  void try_floats(Network network, bool tries_all, bool is_without_rivals) {
    const Floats chosen = random_.pick(kAllFloats);
    for (const Floats kind : kAllFloats) {
      if (graphs_left_ > 0 && (tries_all || kind == chosen)) {
        for (const int leaf : network.leaves()) {
          if (Network::Node& node = network.nodes[leaf]; !node.is_constant) {
            fill_floats(node.operand, kind, false, random_);
          }
        }
        compare(network, is_without_rivals);
      }
    }
  }

  const RewriteComparison& comparison_;
  const Send& send_;
  Random random_;
  int graphs_left_;

  /// The networks, by the hashes of their texts.
  std::set<size_t> tried_;

  /// A series of the rule's questions.
  struct Path {
    /// The size of the smallest network that has led down it, and how many others have.
    size_t least_nodes = SIZE_MAX;
    int spares = 0;
  };
  std::map<std::string, Path> paths_;

  /// The spares are followed only if the others lead to no match.
  Leads leads_;
  Leads spares_;
  std::vector<Network> matches_;
};

}  // namespace

void examine_rewrite(const Request& request, const Target& target, const Send& send) {
  const RewriteComparison comparison(request.settings, target.plugin_name, target.name);
  RewriteSearch search(comparison, request.effort, send);
  if (request.only_case) {
    search.replay(Network::parse(comparison.runtime(), *request.only_case));
  } else {
    search.search(target.plugin_name, request.effort.random_cases);
  }
}

}  // namespace tenon::opctl::check
