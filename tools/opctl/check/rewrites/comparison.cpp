#include "opctl/check/rewrites/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "opctl/check/compare.hpp"

namespace tenon::opctl::check {

RewriteComparison::RewriteComparison(const Settings& settings, const std::string& plugin,
                                     const std::string& name)
    : watcher_(std::make_shared<Watcher>()),
      runtime_(open_watched(settings, std::make_shared<GuardedAllocator>(), watcher_)) {
  for (const PluginInfo& found : runtime_.plugins()) {
    if (found.name == plugin && found.status == PluginInfo::Status::deferred) {
      runtime_.load(found.path);
    }
  }

  // One name may stand for a rule on several devices, of which the host is the surest to be there.
  std::set<std::string> devices;
  for (const RewriteInfo& rule : runtime_.rewrites()) {
    if (rule.plugin == plugin && rule.name == name && runtime_.find_op(rule.op)) {
      watcher_->rewrite = rule;
      anchors_.push_back(rule.op);
      devices.insert(rule.device);
    }
  }
  if (!devices.empty() && !devices.contains("") && !devices.contains(Device(runtime_).kind())) {
    options_.device = *devices.begin();
  }
}

bool RewriteComparison::note_attempts(const BuiltNetwork& built, Attempts& attempts) const {
  watcher_->drops_rewrite = false;
  watcher_->drops_rivals = attempts.is_without_rivals;
  watcher_->seen = {};
  try {
    runtime_.compile(built.graph, options_).warm();
  } catch (const Error&) {
    return false;
  }

  for (const auto& entry : watcher_->seen.attempts_by_operator) {
    attempts.by_operator.push_back(entry);
    attempts.has_applied |= entry.second.has_applied;
  }
  return true;
}

std::optional<Attempts> RewriteComparison::attempts_on(const BuiltNetwork& built) const {
  Attempts attempts;
  if (!note_attempts(built, attempts)) {
    return std::nullopt;
  }

  // A failure is left for the comparison to report.
  if (!attempts.has_applied && watcher_->seen.has_rival_applied) {
    attempts.is_without_rivals = true;
    const bool has_failed = !note_attempts(built, attempts);
    attempts.has_applied |= has_failed;
  }
  return attempts;
}

Outcome RewriteComparison::run(const Network& network, bool is_rewritten) const {
  const std::optional<BuiltNetwork> built = build(runtime_, network);
  if (!built) {
    return {};
  }

  watcher_->drops_rewrite = !is_rewritten;
  return outcome_of([&] {
    std::vector<Tensor> inputs;
    inputs.reserve(built->input_nodes.size());
    for (const int leaf : built->input_nodes) {
      inputs.push_back(Array::of(network.nodes[leaf].operand).tensor(runtime_));
    }
    return runtime_.compile(built->graph, options_).run(inputs);
  });
}

Evidence RewriteComparison::evidence_of(const Network& network) const {
  Evidence evidence{.kinship = Kinship::other_formula, .is_elementwise = true};
  for (const int number : network.order()) {
    const Network::Node& node = network.nodes[number];
    if (node.is_leaf() && node.is_constant && !is_float(node.operand.dtype)) {
      continue;
    }
    if (node.is_leaf()) {
      evidence.add_input(node.operand);
      continue;
    }

    evidence.is_elementwise &= runtime_.op(node.op).schema().elementwise;
    for (const Setting& setting : node.settings) {
      evidence.add_parameter(setting.numbers);
    }
  }
  return evidence;
}

/// The `written` outputs, with the elements that float64 gives where those are nearer to `actual`.
std::optional<Arrays> RewriteComparison::with_exact_elements(Network network, Arrays written,
                                                             const Arrays& actual) const {
  for (const int leaf : network.leaves()) {
    Operand& operand = network.nodes[leaf].operand;
    if (is_float(operand.dtype)) {
      const Array rounded = Array::of(Operand::list(operand.dtype, operand.elements));
      for (int64_t index = 0; index < rounded.count(); ++index) {
        operand.elements[index] = rounded.at(index);
      }
      operand.dtype = DType::float64;
    }
  }

  const std::optional<Arrays> wide = run(network, false).outputs;
  const auto fits = [&](const Arrays& other) {
    return std::ranges::equal(other, written, {}, &Array::shape, &Array::shape);
  };
  if (!wide || !fits(*wide) || !fits(actual)) {
    return std::nullopt;
  }

  for (size_t output = 0; output < written.size(); ++output) {
    Array exact = written[output];
    for (int64_t index = 0; index < exact.count(); ++index) {
      exact.set(index, wide->at(output).at(index));
      const Number found = actual[output].at(index);
      const Number distance = std::abs(found - written[output].at(index));
      const bool is_settled = is_within(found, written[output].at(index), 0);
      if (!is_settled && (std::isnan(distance) || is_within(found, exact.at(index), distance))) {
        written[output].set(index, exact.at(index));
      }
    }
  }
  return written;
}

std::optional<Judgement> RewriteComparison::compare(const Network& network,
                                                    bool is_without_rivals) const {
  // Up to this, no exponential leaves the range of float16.
  constexpr Number kHarmless = 8;

  watcher_->drops_rivals = is_without_rivals;
  const Outcome written = run(network, false);
  if (!written.outputs) {
    return std::nullopt;
  }
  const Outcome rewritten = run(network, true);
  if (rewritten.error) {
    return rewritten.failed_with(ErrorCode::out_of_memory)
               ? std::nullopt
               : std::optional(Judgement{"it fails: " + rewritten.error->cause()});
  }

  // A rewrite may keep more range than the written graph.
  const Evidence evidence = evidence_of(network);
  Arrays expected = *written.outputs;
  for (size_t output = 0; evidence.largest > kHarmless && output < expected.size(); ++output) {
    for (int64_t index = 0; index < expected[output].count(); ++index) {
      if (!std::isfinite(expected[output].at(index))) {
        expected[output].set(index, rewritten.outputs->at(output).at(index));
      }
    }
  }

  const auto repeated = [&](bool is_rewritten) {
    return [this, &network, is_rewritten](Nudge& nudge) {
      Network next = network;
      for (const int leaf : next.leaves()) {
        Network::Node& node = next.nodes[leaf];
        node.is_constant ? nudge.move_parameter(node.operand) : nudge.move_input(node.operand);
      }
      return run(next, is_rewritten).outputs;
    };
  };
  std::vector<std::string> names;
  while (names.size() < expected.size()) {
    names.push_back(fmt::format("output {}", names.size()));
  }
  const Contestant actual{*rewritten.outputs, repeated(true)};
  const Judgement judgement = judge(evidence, names, actual, {expected, repeated(false)});

  // An infinity makes the order of a sum matter, which integers that come of it do not show.
  const auto is_real = [](const Array& output) { return is_float(output.dtype); };
  if (judgement.difference && evidence.has_infinity && !evidence.is_elementwise &&
      !std::ranges::all_of(expected, is_real)) {
    return Judgement{.is_conclusive = false};
  }

  // It may keep more digits too.
  const std::optional<Arrays> exact =
      judgement.difference ? with_exact_elements(network, expected, *rewritten.outputs)
                           : std::nullopt;
  return exact && !judge(evidence, names, actual, {*exact, repeated(false)}).difference
             ? Judgement()
             : judgement;
}

}  // namespace tenon::opctl::check
