#include "interpreter.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace tenon::python {
namespace {

const Runtime* the_runtime = nullptr;
RuntimeOptions chosen_options;

std::atomic<bool> has_warnings = false;
std::mutex warnings_mutex;
std::vector<std::string> pending_warnings;

// Taking the GIL here could deadlock with a thread that holds it and waits for the logger's locks.
void keep_warning(LogLevel level, std::string_view message) {
  if (level == LogLevel::warning) {
    const std::scoped_lock lock(warnings_mutex);
    pending_warnings.emplace_back(message);
    has_warnings = true;
  }
}

/// While it lives, SIGINT requests a stop as well as reaching Python's handler, which only notes it
/// for later. It is for the main thread, where an inner one leaves the work to the outer.
class InterruptWatch {
 public:
  InterruptWatch() {
    // A handler on another thread may still be using the old source, so that is never freed.
    if (source == nullptr || source.load()->stop_requested()) {
      source = new std::stop_source;
    }

    struct sigaction action = {};
    sigaction(SIGINT, nullptr, &action);
    is_active_ = (action.sa_flags & SA_SIGINFO) == 0 && action.sa_handler != SIG_DFL &&
                 action.sa_handler != SIG_IGN && action.sa_handler != &on_interrupt;
    if (is_active_) {
      outer = action;
      action.sa_handler = &on_interrupt;
      sigaction(SIGINT, &action, nullptr);
    }
  }

  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;

  ~InterruptWatch() {
    if (is_active_) {
      sigaction(SIGINT, &outer, nullptr);
    }
  }

  static std::stop_token token() { return source.load()->get_token(); }

 private:
  // Nothing registers a callback on the source, so a request only sets an atomic flag.
  static void on_interrupt(int number) {
    outer.sa_handler(number);
    source.load()->request_stop();
  }

  static inline std::atomic<std::stop_source*> source = nullptr;
  static inline struct sigaction outer = {};
  bool is_active_ = false;
};

/// Returns false if a signal cancelled the work.
bool run_until_interrupted(const std::function<void(const Cancellation&)>& work) {
  thread_local const bool is_main_thread = PyThread_get_thread_native_id() == unsigned(getpid());
  std::optional<InterruptWatch> watch;
  Cancellation cancellation;
  if (is_main_thread) {
    watch.emplace();
    cancellation.stop = InterruptWatch::token();
  } else {
    cancellation.stop = exit_token();
  }

  try {
    const WithoutGil released;
    work(cancellation);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled || !cancellation.stop.stop_requested()) {
      throw;
    }
    return false;
  }
  return true;
}

void open_runtime() {
  const auto folders = nb::cast<std::vector<std::filesystem::path>>(
      call_python(nb::module_::import_("tenon._installed").attr("plugin_folders"), nb::tuple()));

  // Python may have let another thread in meanwhile.
  if (the_runtime == nullptr) {
    RuntimeOptions options = chosen_options;
    options.log = &keep_warning;
    options.plugin_folders = folders;
    the_runtime = new Runtime(std::move(options));
  }
}

}  // namespace

const Runtime& runtime() {
  refuse_if_forked_during_call();
  if (the_runtime == nullptr) [[unlikely]] {
    open_runtime();
  }
  return *the_runtime;
}

void configure(RuntimeOptions options) {
  if (the_runtime != nullptr) {
    throw Error(ErrorCode::invalid_input, "configure must come before any other use of tenon");
  }
  chosen_options = std::move(options);
}

void issue_warnings() {
  if (!has_warnings) [[likely]] {
    return;
  }

  std::unique_lock lock(warnings_mutex);
  const std::vector<std::string> messages = std::exchange(pending_warnings, {});
  has_warnings = false;
  lock.unlock();

  for (const std::string& message : messages) {
    if (PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1) != 0) {
      throw nb::python_error();
    }
  }
}

void run_released(const std::function<void(const Cancellation&)>& work) {
  runtime();

  // If the program's own handler raises nothing, the work starts again, as a system call would.
  while (!run_until_interrupted(work)) {
    if (PyErr_CheckSignals() != 0) {
      throw nb::python_error();
    }
  }
  issue_warnings();
}

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& failure, void* /*payload*/) {
    if (failure == nullptr) {
      // It is no C++ exception, but the unwinding of a daemon thread.
      stop_if_python_has_ended();
      return;
    }

    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      const nb::object exception = call_python(
          nb::module_::import_("tenon._errors").attr("error_for"),
          nb::make_tuple(static_cast<int>(error.code()), nb::bytes(error.what()),
                         nb::bytes(error.op().c_str()), nb::bytes(error.cause().c_str())));
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
}

}  // namespace tenon::python
