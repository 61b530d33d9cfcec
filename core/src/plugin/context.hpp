#pragma once

#include <tenon/abi.h>

#include <atomic>
#include <exception>
#include <string>
#include <tenon/core/operator.hpp>
#include <vector>

#include "plugin/plugin_state.hpp"

namespace tenon::detail {

class Registrar;

/// The host's side of a callback's context. It keeps the first failure, so that none can be lost.
class Context : public TenonContext {
 public:
  Context(const PluginState& plugin, void* data, const Cancellation* cancellation = nullptr)
      : TenonContext{.struct_size = sizeof(TenonContext),
                     .reserved = 0,
                     .state = plugin.state,
                     .data = data},
        cancellation(cancellation),
        plugin_(&plugin) {}

  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { delete failure_.load(std::memory_order_relaxed); }

  static Context& of(TenonContext* context) { return *static_cast<Context*>(context); }

  [[nodiscard]] const PluginState& plugin() const { return *plugin_; }
  [[nodiscard]] RuntimeState& runtime() const { return *plugin_->runtime; }

  /// Whether the callback succeeded rather than declined. Its failure, if any, is thrown.
  bool succeeded(TenonStatus status) {
    if (status == TENON_OK && failure_.load(std::memory_order_relaxed) == nullptr) [[likely]] {
      return true;
    }
    throw_unless_declined(status);
    return false;
  }

  /// Like `succeeded`, for a callback that may not decline.
  void require_success(TenonStatus status) {
    if (!succeeded(status)) [[unlikely]] {
      blame_plugin("plugin '{}' declined a call that cannot be declined", plugin_->info.name);
    }
  }

  /// Runs the body of a host function, which returns nothing or whether it succeeded rather than
  /// declined. An exception is recorded, and never reaches the plugin.
  template <typename Body>
  TenonStatus serve(const Body& body) noexcept {
    try {
      if constexpr (std::is_void_v<decltype(body())>) {
        body();
        return TENON_OK;
      } else {
        return body() ? TENON_OK : TENON_DECLINED;
      }
    } catch (...) {
      return record_exception();
    }
  }

  const Cancellation* cancellation;

  /// Set while the entry point runs.
  Registrar* registrar = nullptr;

  /// Set while a reader runs, to keep what it warns of.
  std::vector<std::string>* warnings = nullptr;

 private:
  TenonStatus record_exception() noexcept;
  void throw_unless_declined(TenonStatus status);

  const PluginState* plugin_;

  // A kernel's tasks may fail on several threads at once.
  std::atomic<std::exception_ptr*> failure_ = nullptr;
};

/// The code for a status that a plugin gave.
ErrorCode code_of(TenonStatus status);

/// Fills in the host's functions that every callback may use.
void connect_context_functions(TenonHost& host);

}  // namespace tenon::detail
