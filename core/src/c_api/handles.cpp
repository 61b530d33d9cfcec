// Errors and stops, and the end of any handle.

#include "c_api/handles.hpp"

#include <new>
#include <tenon/core/deadline.hpp>

namespace tenon::detail {
namespace {

/// It is made beforehand, for when no other can be, and is never destroyed.
TenonError* const out_of_memory = [] {
  auto* error = new TenonError(Error(ErrorCode::out_of_memory, "out of memory"));
  error->destroy = [](Handle* /*handle*/) {};
  return error;
}();

const Error* error_behind(const TenonError* error) {
  const Handle* handle = Handle::at(error);
  return handle != nullptr && handle->kind == TenonError::kKind ? &error->value : nullptr;
}

}  // namespace

TenonError* current_error() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return new TenonError(error);
    } catch (const std::bad_alloc&) {
      return out_of_memory;
    } catch (const std::exception& exception) {
      return new TenonError(Error(ErrorCode::invalid_input, exception.what()));
    } catch (...) {
      return new TenonError(Error(ErrorCode::invalid_input, "a callback threw an exception"));
    }
  } catch (...) {
    return out_of_memory;
  }
}

Cancellation cancellation_from(const TenonRunOptions* options) {
  const TenonRunOptions given = read_options(options, "options");
  return {.deadline = given.timeout == 0 ? std::nullopt : deadline_after(given.timeout),
          .stop = given.stop == nullptr ? std::stop_token() : held(given.stop, "stop").get_token()};
}

}  // namespace tenon::detail

void tenon_host_version(int32_t* major, int32_t* minor) {
  if (major != nullptr) {
    *major = TENON_HOST_MAJOR;
  }
  if (minor != nullptr) {
    *minor = TENON_HOST_MINOR;
  }
}

void tenon_release(void* handle) {
  using tenon::detail::Handle;
  if (Handle::at(handle) != nullptr) {
    static_cast<Handle*>(handle)->destroy(static_cast<Handle*>(handle));
  }
}

TenonStatus tenon_error_code(const TenonError* error) {
  if (const tenon::Error* found = tenon::detail::error_behind(error)) {
    return static_cast<TenonStatus>(found->code());
  }
  return error == nullptr ? TENON_OK : TENON_INVALID_INPUT;
}

const char* tenon_error_message(const TenonError* error) {
  if (const tenon::Error* found = tenon::detail::error_behind(error)) {
    return found->what();
  }
  return error == nullptr ? "" : "'error' must be an error, but is not";
}

TenonError* tenon_stop_create(TenonStop** stop) {
  return tenon::detail::give(stop, "stop", [] { return std::stop_source(); });
}

TenonError* tenon_stop_request(TenonStop* stop) {
  return tenon::detail::guard([&] { tenon::detail::held(stop, "stop").request_stop(); });
}
