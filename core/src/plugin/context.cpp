#include "plugin/context.hpp"

#include <memory>
#include <mutex>
#include <new>

#include "base/strings.hpp"
#include "plugin/plugin_set.hpp"

namespace tenon::detail {

ErrorCode code_of(TenonStatus status) {
  const bool is_error = status >= TENON_INVALID_INPUT && status <= TENON_DEVICE_ERROR;
  return is_error ? static_cast<ErrorCode>(status) : ErrorCode::plugin_fault;
}

TenonStatus Context::record_exception() noexcept {
  std::exception_ptr failure = std::current_exception();
  ErrorCode code = ErrorCode::plugin_fault;
  try {
    throw;
  } catch (const Error& error) {
    code = error.code();
  } catch (const std::bad_alloc&) {
    code = ErrorCode::out_of_memory;
    failure = std::make_exception_ptr(Error(code, "out of memory"));
  } catch (const std::exception& exception) {
    failure = std::make_exception_ptr(Error(code, exception.what()));
  } catch (...) {
    failure = std::make_exception_ptr(Error(code, "an exception of unknown type was thrown"));
  }

  auto* recorded = new (std::nothrow) std::exception_ptr(std::move(failure));
  std::exception_ptr* none = nullptr;
  if (!failure_.compare_exchange_strong(none, recorded)) {
    delete recorded;
  }
  return static_cast<TenonStatus>(code);
}

void Context::throw_unless_declined(TenonStatus status) {
  if (const std::unique_ptr<std::exception_ptr> failure{failure_.exchange(nullptr)}) {
    std::rethrow_exception(*failure);
  }
  if (status != TENON_DECLINED) {
    raise(code_of(status), "plugin '{}' failed with status {}, and gave no reason",
          plugin_->info.name, status);
  }
}

void connect_context_functions(TenonHost& host) {
  host.fail = [](TenonContext* context, TenonStatus status, const char* message) {
    return Context::of(context).serve(
        [&] { throw Error(code_of(status), message == nullptr ? "no reason given" : message); });
  };
  host.log = [](TenonContext* context, TenonLogLevel level, const char* message) {
    Context& self = Context::of(context);
    self.serve([&] {
      if (self.warnings != nullptr && level == TENON_LOG_WARNING) {
        // A reader may have threads of its own.
        static std::mutex mutex;
        const std::scoped_lock lock(mutex);
        self.warnings->emplace_back(text_or_empty(message));
      }
      self.plugin().owner->log(static_cast<LogLevel>(level), text_or_empty(message));
    });
  };
  host.check_cancelled = [](TenonContext* context) {
    Context& self = Context::of(context);
    return self.serve([&] {
      if (self.cancellation != nullptr) {
        self.cancellation->check();
      }
    });
  };
  host.option = [](TenonContext* context, const char* name) -> const char* {
    const auto& options = Context::of(context).plugin().owner->options().plugin_options;
    const auto found = options.find(std::string_view(name));
    return found == options.end() ? nullptr : found->second.c_str();
  };
}

}  // namespace tenon::detail
