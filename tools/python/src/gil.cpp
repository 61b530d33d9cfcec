#include "gil.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <utility>

namespace tenon::python {
namespace {

using namespace nb::literals;
using Clock = std::chrono::steady_clock;

/// Waits poll, since a child could not use a mutex or a condition that it inherits.
constexpr std::chrono::microseconds kPollPeriod(200);

/// How long an exit waits for calls that do not heed their cancellation.
constexpr std::chrono::seconds kExitPatience(2);

/// How long a fork waits for calls. Python lets no hook refuse one, so it then goes ahead.
constexpr std::chrono::seconds kForkPatience(5);

/// Whether this process was forked during a call, whose locks nobody here will release.
bool has_inherited_call = false;

/// These three change only under the GIL.
std::atomic<int> calls_in_progress = 0;
std::atomic<int> forks_in_progress = 0;
bool is_exiting = false;

/// Whether this is the thread that forks or exits, which may go on calling.
thread_local bool is_exempt = false;

/// Null unless this thread is in the library without the GIL.
thread_local PyThreadState* released_state = nullptr;

/// Never destroyed, as daemon threads outlive static objects.
std::stop_source& exit_source() {
  static auto* const source = new std::stop_source;
  return *source;
}

[[noreturn]] void stand_still() {
  for (;;) {
    pause();
  }
}

/// Holds a thread still before its unwinding gets any further.
struct ExitGuard {
  ~ExitGuard() { stop_if_python_has_ended(); }
};

/// Not inlined, as a `noexcept` caller could terminate before the guard has acted.
[[gnu::noinline]] void take_gil(PyThreadState* state) {
  const ExitGuard guard;
  PyEval_RestoreThread(state);
}

void wait_for_zero(const std::atomic<int>& count,
                   Clock::time_point deadline = Clock::time_point::max()) {
  while (count > 0 && Clock::now() < deadline) {
    PyThreadState* state = PyEval_SaveThread();
    std::this_thread::sleep_for(kPollPeriod);
    take_gil(state);
  }
}

void stop_if_exiting() {
  if (is_exiting && !is_exempt) {
    PyEval_SaveThread();
    stand_still();
  }
}

/// A call within a call, which only a finaliser can make, is being waited for already.
void enter_library(bool is_nested) {
  if (!is_exempt && !is_nested) {
    wait_for_zero(forks_in_progress);
    stop_if_exiting();
  }
  ++calls_in_progress;
  released_state = PyEval_SaveThread();
}

void leave_library() {
  take_gil(std::exchange(released_state, nullptr));
  --calls_in_progress;
  stop_if_exiting();
}

void before_fork() {
  is_exempt = true;
  ++forks_in_progress;
  if (!has_inherited_call) {
    wait_for_zero(calls_in_progress, Clock::now() + kForkPatience);
  }
}

void after_fork(bool is_child) {
  is_exempt = is_exiting;
  has_inherited_call = has_inherited_call || (is_child && calls_in_progress > 0);
  forks_in_progress = is_child ? 0 : forks_in_progress - 1;
}

/// Leaves without destroying the static objects that a call which is still running may use.
void exit_at_once_if_busy(int status, void* /*unused*/) {
  if (calls_in_progress > 0) {
    std::ignore = std::fflush(nullptr);
    _exit(status);
  }
}

void before_exit() {
  is_exempt = true;
  is_exiting = true;
  exit_source().request_stop();
  wait_for_zero(calls_in_progress, Clock::now() + kExitPatience);
  if (calls_in_progress > 0) {
    on_exit(exit_at_once_if_busy, nullptr);
  }
}

}  // namespace

void refuse_if_forked_during_call() {
  if (has_inherited_call) [[unlikely]] {
    throw std::runtime_error(
        "this process was forked during another thread's long call, and cannot use tenon: fork "
        "between calls, or spawn the process");
  }
}

WithoutGil::WithoutGil() : outer_(released_state) {
  refuse_if_forked_during_call();
  enter_library(outer_ != nullptr);
}

WithoutGil::~WithoutGil() {
  leave_library();
  released_state = outer_;
}

WithGil::WithGil() : was_released_(released_state != nullptr && PyGILState_Check() == 0) {
  if (was_released_) {
    leave_library();
  }
}

WithGil::~WithGil() {
  if (was_released_) {
    enter_library(false);
  }
}

void stop_if_python_has_ended() {
  if (Py_IsInitialized() == 0 && !is_exempt) {
    stand_still();
  }
}

[[gnu::noinline]] nb::object call_python(nb::handle function, const nb::tuple& arguments) {
  const ExitGuard guard;
  PyObject* result = PyObject_Call(function.ptr(), arguments.ptr(), nullptr);
  if (result == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(result);
}

std::stop_token exit_token() { return is_exempt ? std::stop_token() : exit_source().get_token(); }

void watch_fork_and_exit() {
  nb::module_::import_("os").attr("register_at_fork")(
      "before"_a = nb::cpp_function(&before_fork),
      "after_in_parent"_a = nb::cpp_function([] { after_fork(false); }),
      "after_in_child"_a = nb::cpp_function([] { after_fork(true); }));

  // Another exit handler may still need a daemon thread's calls. Python drops the handlers'
  // arguments once all have run, so that is when the capsule acts.
  static bool has_run = false;
  const nb::capsule last_word(&has_run, [](void* /*unused*/) noexcept {
    if (has_run) {
      before_exit();
    }
  });
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([](nb::handle /*last_word*/) { has_run = true; }), last_word);
}

}  // namespace tenon::python
