/// What the importer of one ONNX operator works with.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tenon/format.hpp>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "sequence.hpp"

namespace ONNX_NAMESPACE {
class AttributeProto;
class NodeProto;
}  // namespace ONNX_NAMESPACE

namespace tenon::onnx_format {

using namespace sdk;

class Scope;
struct Schema;

/// The values of enclosing graphs that a node's subgraphs use.
struct Captures {
  std::vector<std::string> names;
  SequenceFlags sequences;
  Values values;
};

/// A subgraph that may give sequences.
struct Body {
  Subgraph graph;
  SequenceFlags sequences;  ///< For each of ONNX's outputs.
};

/// One of ONNX's element types for integers of less than a byte.
struct NarrowType {
  int bits;
  bool is_signed;

  /// Nothing for any other type.
  [[nodiscard]] static std::optional<NarrowType> of(int64_t element_type);
};

/// An initializer of such a type. The few operators that may use one see its `values`.
struct NarrowTensor {
  NarrowType type;
  Shape shape;
  Value packed;  ///< A vector of uint8, with the first value in the lowest bits.
  Value values;  ///< As int8 or uint8.
};

using PlainAttributes = std::map<std::string, std::variant<double, int64_t, std::string>>;

/// A node whose attributes and input dtypes have been checked against its schema. Its inputs
/// know their dtypes but not their shapes: what needs those is a foreign operator, `onnx.<name>`.
class ImportNode {
 public:
  ImportNode(Scope& scope, const onnx::NodeProto& node, const Schema* schema, Values inputs);

  /// The version of the operator's domain that the model imports.
  [[nodiscard]] int opset() const;

  [[nodiscard]] const Values& inputs() const { return inputs_; }

  /// Absent for an optional input that the node leaves out.
  [[nodiscard]] Value input(size_t index) const {
    return index < inputs_.size() ? inputs_[index] : Value();
  }

  /// Null unless an input is a sequence, in which case `input` is absent.
  [[nodiscard]] const Sequence* sequence(size_t index) const;

  /// Null unless an input is an initializer of less than a byte for each element.
  [[nodiscard]] const NarrowTensor* narrow_input(int index) const;

  /// An input, or else the list of integers that earlier opsets gave as an attribute.
  [[nodiscard]] Value input_or_attr(size_t index, const char* name) const;

  /// The dtype of input 0.
  [[nodiscard]] DType dtype() const { return input(0).dtype(); }

  [[nodiscard]] int output_count() const;
  [[nodiscard]] bool wants_output(int index) const;
  [[nodiscard]] std::string output_name(int index) const;

  /// Whether the node itself gives an attribute.
  [[nodiscard]] bool has_attr(const char* name) const;

  /// An attribute as bool, int64_t, double, std::string_view, DType, Ints or Value. One that is
  /// left out has the default of its opset, or else is zero or empty.
  template <typename T>
  [[nodiscard]] T attr(const char* name) const;

  /// An attribute that lists floats or strings.
  [[nodiscard]] std::vector<double> reals(const char* name) const;
  [[nodiscard]] std::vector<std::string> strings(const char* name) const;

  /// Adds a step on the way to the outputs.
  Value call(const std::string& op, const Values& inputs, const Arguments& arguments = {}) const;

  /// The same for a step with `count` results.
  [[nodiscard]] Values call_all(const std::string& op, const Values& inputs,
                                const Arguments& arguments, int count) const;

  /// Adds the last step, whose result is the output `index` and takes its name.
  Value emit(const std::string& op, const Values& inputs, const Arguments& arguments = {},
             int index = 0) const;

  /// Adds a last step whose results are all the outputs.
  void emit_all(NodeSpec spec, const SequenceFlags& sequences = {}) const;

  /// Makes a value that exists already an output.
  void set_output(int index, Value value) const;
  void set_output(int index, Sequence sequence) const;

  /// The value of a Constant node, under the name of its output.
  [[nodiscard]] Value constant_value() const;

  [[nodiscard]] Captures captures() const;

  /// Imports a graph attribute, which takes its own inputs, of these dtypes, and then the captures.
  /// The first `scalar_count` are given scalars, and see them in the rank that the graph declares.
  [[nodiscard]] Subgraph subgraph(const char* name, const std::vector<DType>& input_dtypes,
                                  const Captures& captures, size_t scalar_count = 0) const;

  /// The same for a graph that may take and give sequences, whose dtypes are those of their items.
  [[nodiscard]] Body body(const char* name, const std::vector<DType>& input_dtypes,
                          const SequenceFlags& sequences, const Captures& captures,
                          size_t scalar_count = 0) const;

  /// Imports the function by which ONNX defines the operator.
  void expand_function_body() const;

  /// Makes the outputs those of one of ONNX's own operators.
  void emit_as(const std::string& op_type, const Values& inputs,
               const PlainAttributes& attributes = {}) const;

  /// Calls a plugin's operator, with the node's own inputs and attributes.
  void pass_through(const std::string& op) const;

  [[nodiscard]] const Builder& builder() const;

  /// Constants: a vector of int64, one int64, and one number of the dtype of input 0.
  [[nodiscard]] Value integers(Ints numbers) const { return builder().integers(numbers); }
  [[nodiscard]] Value integers(std::initializer_list<int64_t> numbers) const {
    return integers(Ints(numbers.begin(), numbers.size()));
  }
  [[nodiscard]] Value integer(int64_t value) const { return builder().scalar(value, DType::int64); }
  [[nodiscard]] Value number(double value) const { return builder().scalar(value, dtype()); }

  /// The value itself if it has this dtype, and otherwise a converted one.
  [[nodiscard]] Value cast(Value value, DType dtype) const {
    return value.dtype() == dtype ? value : call("cast", {value}, {{"dtype", dtype}});
  }

 private:
  [[nodiscard]] const onnx::AttributeProto& find_attr(const char* name) const;

  Scope* scope_;
  const onnx::NodeProto* node_;
  const Schema* schema_;
  Values inputs_;
};

template <>
bool ImportNode::attr<bool>(const char* name) const;
template <>
int64_t ImportNode::attr<int64_t>(const char* name) const;
template <>
double ImportNode::attr<double>(const char* name) const;
template <>
std::string_view ImportNode::attr<std::string_view>(const char* name) const;
template <>
DType ImportNode::attr<DType>(const char* name) const;
template <>
Ints ImportNode::attr<Ints>(const char* name) const;
template <>
Value ImportNode::attr<Value>(const char* name) const;

using Importer = std::function<void(const ImportNode&)>;

inline constexpr const char* kMicrosoftDomain = "com.microsoft";
inline constexpr const char* kMlDomain = "ai.onnx.ml";

/// The schema of an operator that libonnx does not define. Each string lists words between spaces.
struct Signature {
  /// `name:type`, where the type is a dtype's name or a key of `types`. A name that ends in `?` may
  /// be left out, and a last one that ends in `*` stands for one or more, each of any such dtype.
  const char* inputs;

  /// Names, which may end in `?` too.
  const char* outputs = "Y";

  /// `name:type` if required, `name?:type`, or `name:type=default`. The types are int, float,
  /// string, ints, floats, strings and tensor, of which the first three may have a default.
  const char* attributes = "";

  /// Inputs of one key must have the same dtype.
  std::vector<std::pair<const char*, DTypeSet>> types = {{"T", kFloats}};
};

/// The importers of one domain's operators.
class Importers {
 public:
  using ByDomain = std::unordered_map<std::string, Importers>;

  [[nodiscard]] static Importers& of(Plugin& plugin, const char* domain = "") {
    return (*static_cast<ByDomain*>(plugin.object))[domain];
  }

  /// Adds the importer for the opsets from `since` up to that of the operator's next importer.
  Importers& add(const char* op_type, Importer importer, int since = 1) {
    table_[op_type][since] = std::move(importer);
    return *this;
  }

  /// The same, with a schema for the opsets in which libonnx has none.
  Importers& add(const char* op_type, Importer importer, Signature signature) {
    signatures_.insert_or_assign(op_type, std::move(signature));
    return add(op_type, std::move(importer));
  }

  /// Null if there is none.
  [[nodiscard]] const Importer* find(const std::string& op_type, int opset) const {
    const auto versions = table_.find(op_type);
    if (versions == table_.end()) {
      return nullptr;
    }
    const auto found = versions->second.lower_bound(opset);
    return found == versions->second.end() ? nullptr : &found->second;
  }

  /// Null if there is none.
  [[nodiscard]] const Signature* find_signature(const std::string& op_type) const {
    const auto found = signatures_.find(op_type);
    return found == signatures_.end() ? nullptr : &found->second;
  }

 private:
  std::unordered_map<std::string, std::map<int, Importer, std::greater<>>> table_;
  std::unordered_map<std::string, Signature> signatures_;
};

/// The importer of an operator that is `op` under another name.
inline Importer same_as(const char* op) {
  return [op](const ImportNode& node) { node.emit(op, node.inputs()); };
}

}  // namespace tenon::onnx_format
