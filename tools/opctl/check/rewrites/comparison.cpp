#include "opctl/check/rewrites/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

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
  for (const RewriteInfo& rule : runtime_.rewrites()) {
    if (rule.plugin == plugin && rule.name == name && runtime_.find_op(rule.op)) {
      watcher_->rewrite = rule;
      anchors_.push_back(rule.op);
    }
  }
  if (!watcher_->rewrite.device.empty()) {
    options_.device = watcher_->rewrite.device;
  }
}

std::optional<std::vector<std::pair<std::string, RewriteAttempt>>> RewriteComparison::attempts_on(
    const BuiltNetwork& built) const {
  watcher_->drops_rewrite = false;
  watcher_->seen.attempts_by_operator.clear();
  try {
    runtime_.compile(built.graph, options_).warm();
  } catch (const Error&) {
    return std::nullopt;
  }
  return watcher_->seen.attempts_by_operator;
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

/// What the network gives as it is written but in float64, rounded to the dtypes of `types`.
std::optional<Arrays> RewriteComparison::exact_outputs(Network network, const Arrays& types) const {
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
  if (!wide || !std::ranges::equal(*wide, types, {}, &Array::shape, &Array::shape)) {
    return std::nullopt;
  }
  Arrays outputs = types;
  for (size_t output = 0; output < outputs.size(); ++output) {
    for (int64_t index = 0; index < outputs[output].count(); ++index) {
      outputs[output].set(index, wide->at(output).at(index));
    }
  }
  return outputs;
}

std::optional<Judgement> RewriteComparison::compare(const Network& network) const {
  // Up to this, no exponential leaves the range of float16.
  constexpr Number kHarmless = 8;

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

  // It may keep more digits too.
  const std::optional<Arrays> exact =
      judgement.difference ? exact_outputs(network, expected) : std::nullopt;
  return exact && !judge(evidence, names, actual, {*exact}).difference ? Judgement() : judgement;
}

}  // namespace tenon::opctl::check
