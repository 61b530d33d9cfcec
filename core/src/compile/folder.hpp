#pragma once

#include <tenon/core/function.hpp>
#include <unordered_map>

#include "compile/constant_cache.hpp"
#include "compile/program.hpp"
#include "dispatch/dispatcher.hpp"

namespace tenon::detail {

/// The constants of a program. One that is folded is computed only when its elements are asked for,
/// so a rewrite that declines, or a plan that finds the result in the cache, pays nothing.
class Folder {
 public:
  using Id = Program::Id;

  Folder(Program& program, ConstantCache& cache, const Setting& on_host, Mode mode)
      : program_(program), cache_(cache), setting_(on_host), mode_(mode) {}

  [[nodiscard]] Mode mode() const { return mode_; }

  /// A tensor that is not yet marked as a constant must have no other owner.
  Id add_constant(Tensor tensor);

  Id add_placeholder(const TenonTensor& type);

  /// Integers that are known as dims: a constant if they are numbers, and else a list of sizes.
  Id add_sizes(const Fact& fact);

  /// Whether a call has only constant inputs, and results worth keeping in this mode.
  [[nodiscard]] bool accepts(const Program::Node& node, std::span<const Tensor> output_types) const;

  /// Adds a call that it accepts, and gives its outputs.
  std::vector<Id> fold(Program::Node node, std::vector<Tensor> output_types);

  /// Computes those of the `values` that are folded and that nothing needs or replaces, for their
  /// errors.
  void check_unneeded(std::span<const Id> values);

  /// In host memory, with any strides. It may be a weight's stand-in.
  const std::shared_ptr<const Tensor>& elements(Id constant);

 private:
  Id add_once(Program::Value value);
  void compute(const Program::Node& node);
  [[nodiscard]] std::vector<Tensor> results_of(const Program::Node& node) const;

  Program& program_;
  ConstantCache& cache_;
  Setting setting_;
  Mode mode_;
  std::unordered_map<Digest, Id, Digest::Hash> by_recipe_;
};

}  // namespace tenon::detail
