#include "compile/rewriter.hpp"

#include <algorithm>
#include <iterator>
#include <tenon/core/inspector.hpp>
#include <unordered_map>

#include "compile/claims.hpp"
#include "compile/program_builder.hpp"
#include "device/runtime_state.hpp"

namespace tenon::detail {
namespace {

/// One pass follows a chain of any length, so only rules that undo each other need this many.
constexpr int kMostRewritePasses = 16;

using RulesByOperator = std::unordered_map<std::string_view, std::vector<const Rewrite*>>;

/// Shows a rule all but the calls that are claimed, and notes what it asks.
class RewriteBuilder final : public ProgramBuilder {
 public:
  RewriteBuilder(Context& context, Assembler& assembler, Claims& claims, const Rewrite& rule,
                 Id node)
      : ProgramBuilder(context, assembler, node,
                       rule.takes_symbols ? Symbolic::shown : Symbolic::refused),
        claims_(claims),
        rule_(rule),
        inspector_(rule.plugin->owner->options().inspector.get()) {}

  const TenonNode* producer(TenonValue value) override {
    const Program::Value& made = value_of(value);
    if (made.producer != Program::kNone) {
      note('P');
      return claims_.bars(rule_, made.producer) ? nullptr : ProgramBuilder::producer(value);
    }

    note('p');
    if (inspector_ != nullptr) {
      // A program's first values are its graph's inputs.
      attempt_.sought.push_back(state_of(made.type).is_constant() ? -1 : id_of(value));
    }
    return nullptr;
  }

  const TenonTensor* describe(TenonValue value) override {
    note('d');
    return ProgramBuilder::describe(value);
  }

  const TenonTensor* read(TenonValue value) override {
    note('r');
    return ProgramBuilder::read(value);
  }

  int use_count(TenonValue value) override {
    note('u');
    return ProgramBuilder::use_count(value);
  }

  void report(bool has_applied) {
    if (inspector_ != nullptr) {
      attempt_.has_applied = has_applied;
      inspector_->observe_rewrite(rule_.info(), attempt_);
    }
  }

 private:
  void note(char question) {
    if (inspector_ != nullptr) {
      attempt_.questions += question;
    }
  }

  Claims& claims_;
  const Rewrite& rule_;
  Inspector* inspector_;
  RewriteAttempt attempt_;
};

bool try_rule(Assembler& assembler, Claims& claims, const Rewrite& rule, Program::Id id) {
  const auto& inspector = rule.plugin->owner->options().inspector;
  if ((inspector && !inspector->admits_rewrite(rule.info())) || claims.bars(rule, id)) {
    return false;
  }

  Program& program = assembler.program();
  const Program::Id first_new = program.node_count();
  Context context(*rule.plugin, rule.data, assembler.setting().cancellation);
  RewriteBuilder builder(context, assembler, claims, rule, id);
  std::optional<std::vector<Program::Id>> results;
  try {
    results = builder.replacements(rule.apply, "the rewrite");
  } catch (...) {
    CallSite site = program.site_of(program.node(id));
    site.notes.push_back(
        format("in the rewrite '{}' of plugin {}", rule.name, rule.plugin->info.name));
    rethrow_at(site);
  }

  builder.report(results.has_value());
  if (!results) {
    return false;
  }

  for (size_t output = 0; output < results->size(); ++output) {
    program.replace(program.node(id).outputs[output], (*results)[output]);
  }
  std::vector<Program::Id> involved = program.nodes_from(first_new);
  std::ranges::copy(builder.shown_nodes(), std::back_inserter(involved));
  for (const Program::Id node : involved) {
    program.set_replaced(node, true);
  }
  program.sweep(involved);

  // Those that are still live have not been replaced after all.
  for (const Program::Id node : involved) {
    program.set_replaced(node, program.node(node).state != Program::State::live);
  }
  return true;
}

/// Gives the last rule that applied, or null.
const Rewrite* run_pass(Assembler& assembler, Claims& claims, const RulesByOperator& rules) {
  const Program& program = assembler.program();
  const Rewrite* applied = nullptr;
  for (const Program::Id id : program.running_order()) {
    const Program::Node& node = program.node(id);
    const auto candidates = rules.find(node.op->schema.name);
    if (candidates == rules.end() || node.state != Program::State::live || node.must_run ||
        !program.is_static(node)) {
      continue;
    }

    const auto rule = std::ranges::find_if(candidates->second, [&](const Rewrite* one) {
      return one->suits(*node.op) && try_rule(assembler, claims, *one, id);
    });
    applied = rule == candidates->second.end() ? applied : *rule;
  }
  return applied;
}

}  // namespace

void apply_rewrites(Assembler& assembler, std::span<const Rewrite* const> rewrites) {
  assembler.set_decomposing(Assembler::Decomposing::never);
  Claims claims(assembler);
  for (auto next = rewrites.begin(); next != rewrites.end();) {
    RulesByOperator rules;
    for (const int stage = (*next)->stage; next != rewrites.end() && (*next)->stage == stage;
         ++next) {
      rules[(*next)->op].push_back(*next);
    }

    const Rewrite* applied = run_pass(assembler, claims, rules);
    for (int pass = 1; applied != nullptr && pass < kMostRewritePasses; ++pass) {
      applied = run_pass(assembler, claims, rules);
    }
    if (applied != nullptr) {
      applied->plugin->runtime->warn_once(
          format("the rewrite '{}' of plugin {} still applies after {} passes", applied->name,
                 applied->plugin->info.name, kMostRewritePasses));
    }
  }
}

}  // namespace tenon::detail
