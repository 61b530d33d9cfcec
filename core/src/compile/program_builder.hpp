#pragma once

#include <forward_list>
#include <optional>
#include <vector>

#include "builder/builder.hpp"
#include "compile/assembler.hpp"

namespace tenon::detail {

/// The builder with which a decomposition or a rewrite replaces one node of a program.
class ProgramBuilder final : public TenonBuilder {
 public:
  using Id = Program::Id;

  ProgramBuilder(Context& context, Assembler& assembler, Id node)
      : TenonBuilder(context), assembler_(assembler), program_(assembler.program()), node_(node) {}

  /// Runs the callback, and unless it declines gives what stands for each of the node's outputs.
  /// `author` is what an error blames.
  std::optional<std::vector<Id>> replacements(TenonStatus (*callback)(TenonBuildCall*),
                                              std::string_view author);

  void add_node(const NodeRequest& node, std::span<TenonValue> outputs) override;
  TenonValue add_constant(Tensor tensor) override;
  const TenonTensor* describe(TenonValue value) override;
  const TenonTensor* read(TenonValue value) override;
  const TenonNode* producer(TenonValue value) override;
  int use_count(TenonValue value) override;
  const TenonNode* consumer(TenonValue value, int use) override;

 private:
  struct ShownNode {
    SmallVector<TenonValue> inputs;
    SmallVector<TenonValue, 2> outputs;
    TenonNode raw;
  };

  static Id id_of(TenonValue value) { return static_cast<Id>(value) - 1; }
  static TenonValue handle_of(Id value) { return value + 1; }

  const TenonNode* show(Id id);

  Assembler& assembler_;
  Program& program_;
  Id node_;
  std::forward_list<ShownNode> shown_;
  std::vector<Tensor> readable_;
};

}  // namespace tenon::detail
