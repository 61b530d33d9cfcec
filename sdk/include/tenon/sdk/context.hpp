#pragma once

#include <tenon/abi.h>

#include <optional>
#include <string>
#include <string_view>
#include <tenon/sdk/attributes.hpp>
#include <tenon/sdk/failure.hpp>

namespace tenon::sdk {

enum class LogLevel : TenonLogLevel {
  debug = TENON_LOG_DEBUG,
  info = TENON_LOG_INFO,
  warning = TENON_LOG_WARNING,
};

namespace detail {

/// The part of a plugin's per-runtime state that belongs to its author.
struct AuthorState {
  void* object = nullptr;
};

}  // namespace detail

/// What every callback can ask of the host.
class Context {
 public:
  explicit Context(TenonContext* context) : context_(context) {}

  void log(LogLevel level, const std::string& message) const {
    detail::host->log(context_, static_cast<TenonLogLevel>(level), message.c_str());
  }

  /// Ends the callback if its call was cancelled or is past its deadline.
  void check_cancelled() const { detail::check(detail::host->check_cancelled(context_)); }

  /// A string option of the runtime, such as "cuda.tf32".
  [[nodiscard]] std::optional<std::string_view> option(const char* name) const {
    const char* value = detail::host->option(context_, name);
    return value == nullptr ? std::nullopt : std::optional<std::string_view>(value);
  }

  /// The object that `Plugin::emplace_state<T>` made for this runtime.
  template <typename T>
  [[nodiscard]] T& state() const {
    return *static_cast<T*>(static_cast<detail::AuthorState*>(context_->state)->object);
  }

  [[nodiscard]] TenonContext* raw_context() const { return context_; }

 private:
  TenonContext* context_;
};

/// What hooks and kernels have in common: one call's attributes, inputs and outputs.
class OperandContext : public Context, public Attributes {
 public:
  OperandContext(TenonContext* context, const TenonOperands& operands)
      : Context(context),
        Attributes(operands.attributes, operands.attribute_count),
        operands_(&operands) {}

  /// Absent optional inputs are counted, but absent optional outputs are not.
  [[nodiscard]] int input_count() const { return operands_->input_count; }
  [[nodiscard]] int output_count() const { return operands_->output_count; }

  [[nodiscard]] bool has_input(int input) const {
    return input < input_count() && operands_->inputs[input] != nullptr;
  }

  [[nodiscard]] DType input_dtype(int input) const {
    return static_cast<DType>(raw_input(input).dtype);
  }

  [[nodiscard]] const TenonTensor& raw_input(int input) const {
    if (!has_input(input)) [[unlikely]] {
      throw_absent("input ", input);
    }
    return *operands_->inputs[input];
  }

  [[nodiscard]] TenonTensor& raw_output(int output) const {
    if (output >= output_count()) [[unlikely]] {
      throw_absent("output ", output);
    }
    return *operands_->outputs[output];
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void throw_absent(const char* side, int index) {
    throw Failure(TENON_PLUGIN_FAULT, to_text(side, index, " is used, but the call has none"));
  }

  const TenonOperands* operands_;
};

}  // namespace tenon::sdk
