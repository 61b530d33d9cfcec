/// How one of MXNet's operators becomes calls of Tenon's.
#pragma once

#include <functional>
#include <map>
#include <numerics/precision.hpp>
#include <string>
#include <tenon/format.hpp>

#include "settings.hpp"
#include "symbol.hpp"

namespace tenon::mxnet {

/// One node of a symbol, and the builder that its calls go to.
class ImportNode : public Settings, public Builder {
 public:
  using Variables = std::function<Value(const std::string&)>;

  ImportNode(const Builder& builder, const Symbol& symbol, const SymbolNode& node, Values inputs,
             Variables variables)
      : Settings(node),
        Builder(builder),
        symbol(symbol),
        source(node),
        inputs(std::move(inputs)),
        variables_(std::move(variables)) {}

  [[nodiscard]] Value input(size_t index) const {
    require(index < inputs.size(), "it needs ", index + 1, " inputs, but has ", inputs.size());
    return inputs[index];
  }

  /// An input that old releases did not list, but named after the node.
  [[nodiscard]] Value auxiliary(size_t index, const char* suffix) const {
    return index < inputs.size() ? inputs[index] : variables_(source.name + suffix);
  }

  /// A call on the way to the node's result, and the call that gives it.
  Value step(const std::string& op, const Values& operands, const Arguments& arguments = {}) const;
  Values give(const std::string& op, const Values& operands, const Arguments& arguments = {},
              int output_count = 1) const;

  /// The same for a result that must have the dtype of input 0.
  Values give_as_input(const std::string& op, const Values& operands,
                       const Arguments& arguments = {}) const;

  /// Input 0 with float32 in place of a 16-bit float, for a formula of several steps, and the call
  /// that ends such a formula.
  [[nodiscard]] Value wide_input() const { return numerics::widened(input(0)); }
  Values give_narrowed(const std::string& op, const Values& operands,
                       const Arguments& arguments = {}) const {
    return kHalves.contains(input(0).dtype()) ? give_as_input(op, operands, arguments)
                                              : give(op, operands, arguments);
  }

  /// Gives a value that may be wider than input 0.
  Values give_rounded(Value result) const {
    return give("cast", {result}, {{"dtype", input(0).dtype()}});
  }

  /// A constant of rank 0 in the dtype of input 0, and one of int64.
  [[nodiscard]] Value number(double value) const { return scalar(value, input(0).dtype()); }
  [[nodiscard]] Value index(int64_t value) const { return scalar(value, DType::int64); }

  /// One size of a value, of rank 0.
  [[nodiscard]] Value size_of(Value value, int64_t axis) const {
    return step("take", {step("shape", {value}), index(axis)});
  }

  /// Repeats each item along an axis `times` times, until the axis has this size.
  [[nodiscard]] Value stretched(Value x, int64_t axis, Value size, Value times) const {
    const Value places = step("arange", {index(0), size, index(1)});
    return step("take", {x, step("floor_divide", {places, times})}, {{"axis", axis}});
  }

  const Symbol& symbol;
  const SymbolNode& source;
  Values inputs;

 private:
  Variables variables_;
};

struct Importer {
  std::function<Values(ImportNode&)> import;

  /// Whether only its first input matters at inference, the second being a label.
  bool takes_label = false;
};

/// The importers, by every name that their operators go by.
class Catalog {
 public:
  /// `names` are separated by spaces.
  void add(std::string_view names, const std::function<Values(ImportNode&)>& import,
           bool takes_label = false);

  /// Null if there is none.
  [[nodiscard]] const Importer* find(std::string_view op) const;

 private:
  std::map<std::string_view, Importer> importers_;
};

void add_arithmetic_importers(Catalog& catalog);
void add_layer_importers(Catalog& catalog);
void add_layout_importers(Catalog& catalog);
void add_reduction_importers(Catalog& catalog);
void add_window_importers(Catalog& catalog);

}  // namespace tenon::mxnet
