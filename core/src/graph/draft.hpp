#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/graph_state.hpp"

namespace tenon::detail {

/// A graph that is being built. It keeps to the limits, and makes up the names that are missing.
class Draft {
 public:
  [[nodiscard]] const GraphBody& body() const { return body_; }
  [[nodiscard]] GraphBody take() { return std::move(body_); }

  int32_t add_input(ValueType type);
  int32_t add_constant(Tensor constant, std::string name);

  /// A constant that a caller may replace.
  int32_t add_optional_input(ValueType type, Tensor constant);

  /// `output_names` may be null, and so may each of them.
  const GraphNode& add_node(const OperatorState& op, std::shared_ptr<const AttributeSet> attributes,
                            std::vector<int32_t> inputs, size_t output_count, std::string_view name,
                            const char* const* output_names);

  void remove_last_node();

  /// The same value may be an output twice under one name, and is then told apart by a suffix.
  void add_output(ValueType type, int32_t value);

 private:
  int32_t add_value(GraphValue value);
  void claim_input_name(const std::string& name);

  GraphBody body_;
  std::unordered_map<const OperatorState*, int> unnamed_counts_;
  std::unordered_set<std::string> input_names_;
  std::unordered_map<std::string, int32_t> outputs_by_name_;
};

}  // namespace tenon::detail
