#pragma once

#include <tenon/abi.h>

#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <tenon/sdk/text.hpp>

namespace tenon::sdk {

/// Ends a callback with a status. The first line of its message is the cause.
class Failure : public std::runtime_error {
 public:
  Failure(TenonStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] TenonStatus status() const { return status_; }

 private:
  TenonStatus status_;
};

/// Rejects bad input, with a message joined from `parts`.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Failure(TENON_INVALID_INPUT, to_text(parts...));
}

/// Rejects input that is valid, but beyond what the plugin can do.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void unsupported(const Parts&... parts) {
  throw Failure(TENON_UNSUPPORTED, to_text(parts...));
}

/// Rejects bad input unless `condition` holds.
template <typename... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail(parts...);
  }
}

/// Gives up without an error. A shape hook keeps what it has stated so far; for a `prepare`,
/// decomposition or rewrite, the host tries its next choice.
[[noreturn, gnu::cold, gnu::noinline]] inline void decline() { throw Failure(TENON_DECLINED, ""); }

namespace detail {

/// The host's functions, set by the entry point.
[[gnu::visibility("hidden")]] inline const TenonHost* host = nullptr;

/// The host's functions, for a use of one that a minor version of the ABI added.
inline const TenonHost& host_since(int minor) {
  if (host->abi_minor < minor) [[unlikely]] {
    unsupported("the plugin needs a Tenon of ABI 1.", minor, " or later");
  }
  return *host;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_status(TenonStatus status) {
  throw Failure(status, "a call to the host failed");
}

/// Unwinds after a host function that did not succeed. The host has already recorded why.
inline void check(TenonStatus status) {
  if (status != TENON_OK) [[unlikely]] {
    throw_status(status);
  }
}

[[gnu::cold, gnu::noinline]] inline TenonStatus report_exception(TenonContext* context) noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    const bool declined = failure.status() == TENON_DECLINED;
    return declined ? TENON_DECLINED : host->fail(context, failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return host->fail(context, TENON_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& exception) {
    return host->fail(context, TENON_PLUGIN_FAULT, exception.what());
  } catch (...) {
    return host->fail(context, TENON_PLUGIN_FAULT, "an exception of unknown type was thrown");
  }
}

/// Runs a callback's body, so that no exception crosses the boundary.
template <typename Body>
TenonStatus guarded(TenonContext* context, const Body& body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (...) {
    return report_exception(context);
  }
}

}  // namespace detail
}  // namespace tenon::sdk
