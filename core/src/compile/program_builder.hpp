#pragma once

#include <forward_list>
#include <optional>
#include <vector>

#include "builder/builder.hpp"
#include "compile/assembler.hpp"

namespace tenon::detail {

/// The builder with which a decomposition or a rewrite replaces one node of a program.
class ProgramBuilder : public TenonBuilder {
 public:
  using Id = Program::Id;

  /// Whether the callback can take a symbolic size, or ends the program with symbols by meeting
  /// one.
  enum class Symbolic : uint8_t { shown, refused };

  ProgramBuilder(Context& context, Assembler& assembler, Id node, Symbolic symbolic)
      : TenonBuilder(context),
        assembler_(assembler),
        program_(assembler.program()),
        node_(node),
        symbolic_(symbolic) {}

  /// Runs the callback, and unless it declines gives what stands for each of the node's outputs.
  /// What it has added is dropped if it declines. `author` is what an error blames.
  std::optional<std::vector<Id>> replacements(TenonStatus (*callback)(TenonBuildCall*),
                                              std::string_view author);

  /// The nodes that the callback has seen, its own among them.
  [[nodiscard]] std::vector<Id> shown_nodes() const;

  void add_node(const NodeRequest& node, std::span<TenonValue> outputs) override;
  TenonValue add_constant(Tensor tensor) override;
  TenonValue add_sizes(Sizes dims) override;
  std::optional<bool> assume_order(TenonDim left, TenonDim right) override;
  const TenonTensor* describe(TenonValue value) override;
  const TenonTensor* read(TenonValue value) override;
  const TenonNode* producer(TenonValue value) override;
  int use_count(TenonValue value) override;
  const TenonNode* consumer(TenonValue value, int use) override;

 protected:
  static Id id_of(TenonValue value) { return static_cast<Id>(value) - 1; }
  const Program::Value& value_of(TenonValue handle);

 private:
  struct ShownNode {
    Id id;
    SmallVector<TenonValue> inputs;
    SmallVector<TenonValue, 2> outputs;
    TenonNode raw;
  };

  static TenonValue handle_of(Id value) { return value + 1; }

  std::optional<std::vector<Id>> run(TenonStatus (*callback)(TenonBuildCall*),
                                     std::string_view author);
  const TenonNode* show(Id id);

  Assembler& assembler_;
  Program& program_;
  Id node_;
  Symbolic symbolic_;
  std::forward_list<ShownNode> shown_;
  std::vector<Tensor> readable_;
};

}  // namespace tenon::detail
