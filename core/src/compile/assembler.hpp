#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "call/abstract_call.hpp"
#include "compile/folder.hpp"
#include "compile/program.hpp"
#include "compile/symbols.hpp"

namespace tenon::detail {

/// Adds calls to a program. It infers each, converts its inputs, and then folds it, merges it with
/// an equal one, or decomposes it for want of a kernel.
class Assembler {
 public:
  using Id = Program::Id;

  /// When a call without a kernel is decomposed. Rewrites must see the calls that they make or
  /// match, or they would undo each other for ever. `halves_too` is like the first, but for calls
  /// on 16-bit floats.
  enum class Decomposing : uint8_t { unless_rewritten, halves_too, never, always };

  Assembler(Program& program, Folder& folder, Symbols& symbols, const Setting& setting,
            std::span<const Rewrite* const> rewrites);

  [[nodiscard]] Program& program() const { return program_; }
  [[nodiscard]] Folder& folder() const { return folder_; }
  [[nodiscard]] Symbols& symbols() const { return symbols_; }
  [[nodiscard]] const Setting& setting() const { return setting_; }

  /// Gives the values that stand for the call's outputs.
  std::vector<Id> add(Program::Node node, size_t output_count);

  /// Adds a call of the converter, as a step of the graph's node `source`.
  Id convert(Id value, TenonDType dtype, int32_t source);

  /// Whether some conflicts show only when the whole graph is inferred, as a call has come whose
  /// hooks lack what only the run can tell.
  [[nodiscard]] bool hides_conflicts() const { return hides_conflicts_; }

  void set_decomposing(Decomposing when) { decomposing_ = when; }

  /// Decomposes the calls that are still there without a kernel.
  void decompose_the_rest(Decomposing when = Decomposing::always);

 private:
  std::vector<Fact> infer(Program::Node& node, size_t output_count);
  void prepare_inputs(Program::Node& node, const AbstractCall& call);

  /// Whether a call's hooks read elements that would be constants if the sizes were numbers.
  [[nodiscard]] bool waits_for_numbers(const Program::Node& node,
                                       std::span<const Fact> outputs) const;

  /// Whether a call will run, and keeps no shape from the calls around it. Its own hooks then find
  /// in the run whatever is wrong with it.
  [[nodiscard]] bool checks_itself(const Program::Node& node,
                                   std::span<const Tensor> outputs) const;

  [[nodiscard]] bool follows_sizes(const Program::Node& node) const;
  [[nodiscard]] HookCall hook_call(const Program::Node& node, size_t output_count) const;
  std::vector<Id> add_live(Program::Node node, std::vector<Tensor> output_types);
  [[nodiscard]] Id find_twin(const Digest& key) const;
  [[nodiscard]] bool needs_decomposing(const Program::Node& node) const;
  std::optional<std::vector<Id>> decompose(Id id);

  Program& program_;
  Folder& folder_;
  Symbols& symbols_;
  Setting setting_;
  Decomposing decomposing_ = Decomposing::unless_rewritten;
  bool hides_conflicts_ = false;
  std::unordered_set<std::string_view> rewritten_operators_;
  std::unordered_map<Digest, Id, Digest::Hash> calls_;
};

}  // namespace tenon::detail
