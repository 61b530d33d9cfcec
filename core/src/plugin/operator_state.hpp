#pragma once

#include <tenon/abi.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <tenon/core/schema.hpp>
#include <vector>

#include "plugin/plugin_state.hpp"

namespace tenon::detail {

class AttributeSet;
struct InspectedKernel;

/// A kernel or an elementwise body that a plugin offers for an operator.
struct Implementation {
  /// The kernel to run. For a promise that opens its plugin; one that is not kept declines.
  [[nodiscard]] const TenonKernelDef& opened_kernel() const {
    return is_promise ? promised_kernel() : kernel;
  }
  [[nodiscard]] const TenonKernelDef& promised_kernel() const;

  [[nodiscard]] bool may_decline() const { return kernel.prepare != nullptr; }
  [[nodiscard]] KernelInfo info() const;

  const PluginState* plugin = nullptr;
  std::string op;
  int op_version = 1;
  std::string device;
  DTypeSet dtypes;
  int priority = 0;
  int revision = 0;

  /// Its place among those that its plugin added.
  int number = 0;

  /// Whether its operator is another plugin's, and whether rewrites may replace its calls.
  bool is_foreign = true;
  bool yields = false;

  /// The registry's number for `device`.
  int device_kind = -1;

  /// Whether it stands for a kernel of a plugin that is not open yet.
  bool is_promise = false;

  /// One of these two is in use. The body's strings point into this object.
  bool is_body = false;
  TenonKernelDef kernel{};
  TenonBodyDef body{};
  std::string expression;
  std::string preamble;

  /// What `kernel` leads to, in a runtime that has an inspector.
  std::shared_ptr<InspectedKernel> inspected;
};

/// An operator's implementations in the order of choice. Loading a plugin publishes a new list.
struct Choices {
  std::vector<const Implementation*> all;
  std::array<std::vector<const Implementation*>, sdk::kDTypes.size() + 1> by_dtype;

  /// By dtype, how the latest small elementwise call went: see dispatch/precedents.hpp.
  mutable std::array<std::atomic<uint64_t>, sdk::kDTypes.size() + 1> precedents{};
};

/// One version of an operator. Apart from its choices, it never changes.
class OperatorState {
 public:
  /// Throws the reason if the definition breaks a rule.
  OperatorState(const PluginState& plugin, const TenonOperatorDef& definition);

  /// The slot of a call's input, where a variadic slot takes all from its place on.
  [[nodiscard]] const Slot& input_slot(size_t input) const {
    return schema.inputs[std::min(input, schema.inputs.size() - 1)];
  }

  [[nodiscard]] const Slot& output_slot(size_t output) const {
    return schema.outputs[std::min(output, schema.outputs.size() - 1)];
  }

  /// The dtype that picks a call's kernel.
  [[nodiscard]] TenonDType key_dtype(const TenonOperands& operands) const {
    const bool has_key =
        key_input_ < operands.input_count && operands.inputs[key_input_] != nullptr;
    return has_key ? operands.inputs[key_input_]->dtype : operands.outputs[0]->dtype;
  }

  /// The latest revision of the slots that a call sets.
  [[nodiscard]] int revision_of(const TenonOperands& operands) const {
    return has_revisions_ ? find_revision(operands) : 0;
  }

  [[nodiscard]] const Choices& choices() const { return *choices_.load(std::memory_order_acquire); }
  void publish(const Choices& choices) { choices_.store(&choices, std::memory_order_release); }

  const PluginState& plugin;
  Schema schema;

  /// Its hooks, `data` and flags. Its other pointers are not kept.
  TenonOperatorDef hooks;

  std::shared_ptr<const AttributeSet> default_attributes;
  std::vector<const char*> input_names;
  bool has_contents_inputs = false;

  /// The inputs that are not variadic, and the outputs that are not optional.
  size_t fixed_inputs = 0;
  int required_outputs = 0;

 private:
  [[nodiscard]] int find_revision(const TenonOperands& operands) const;
  void summarize();

  int key_input_ = INT32_MAX;
  bool has_revisions_ = false;
  std::atomic<const Choices*> choices_;
};

}  // namespace tenon::detail
