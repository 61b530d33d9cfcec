#pragma once

#include <optional>
#include <string>
#include <tenon/core/attribute.hpp>
#include <tenon/core/dtype.hpp>
#include <vector>

namespace tenon {

/// An input or output of an operator.
struct Slot {
  std::string name;
  DTypeSet dtypes;
  bool optional = false;
  bool variadic = false;
  bool contents = false;    ///< The hooks read its elements.
  bool shape_only = false;  ///< Nothing reads its elements.
  bool key = false;         ///< Its dtype picks the kernel.
  bool saved = false;       ///< The gradient reads its elements.
  int revision = 0;
  std::string reuses;  ///< Of an output: an input whose memory it may be given.
};

/// An attribute of an operator.
struct AttributeSchema {
  struct Range {
    double minimum;
    double maximum;
  };

  std::string name;
  AttributeKind kind = AttributeKind::absent;
  bool required = false;
  std::optional<Attribute> default_value;
  std::optional<Range> range;
  std::vector<std::string> choices;
  int revision = 0;
};

/// All that an operator declares.
struct Schema {
  std::string name;
  int version = 1;
  std::string plugin;
  std::string plugin_version;
  std::string doc;
  std::string example_arguments;
  std::string example_results;
  std::string symbol;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<AttributeSchema> attributes;
  bool elementwise = false;
  bool data_dependent = false;
  bool side_effects = false;
  bool on_host = false;
  bool joins = false;  ///< Its output is its inputs, end to end along the attribute "axis".
  bool has_view = false;
  bool has_decomposition = false;
  bool has_gradient = false;
  bool internal = false;  ///< Only rewrites make it, so bindings and references leave it out.
};

/// A kernel or elementwise body on offer for an operator.
struct KernelInfo {
  std::string device;
  std::string plugin;
  DTypeSet dtypes;
  int priority = 0;
  bool fusable = false;
  bool strided = false;
  std::string op = {};
  int op_version = 1;
  int revision = 0;  ///< It skips calls that set a slot of a later revision.

  /// Whether it sees each call first, and so may leave one to the next in the order.
  bool may_decline = false;

  /// Whether rewrites may replace the calls that it wins. One of the operator's own plugin yields.
  bool yields = true;

  /// Which of its plugin's kernels and bodies it is, in the order in which they were added.
  int number = 0;

  bool operator==(const KernelInfo&) const = default;
};

/// A rule that the compiler tries on the calls of an operator.
struct RewriteInfo {
  std::string name;
  std::string plugin;
  std::string op;
  std::string device;  ///< Empty for every device.
  int stage = 0;

  bool operator==(const RewriteInfo&) const = default;
};

}  // namespace tenon
