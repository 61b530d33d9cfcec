/// Giving up the GIL in a process that may fork or exit. Both wait for the threads that are in the
/// library, and let no more in: a child would inherit their locks, and an exit unloads their code.
#pragma once

#include <nanobind/nanobind.h>

#include <stop_token>

namespace tenon::python {

namespace nb = nanobind;

/// While it lives, this thread works in the library without the GIL.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* outer_;
};

/// While it lives, this thread has the GIL, so that the library can call back into Python. The
/// library must hold no lock meanwhile.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool was_released_;
};

/// An interpreter that has ended unwinds the stack of a daemon thread, which C++ frames that hold
/// its objects cannot survive. This never returns on such a thread.
void stop_if_python_has_ended();

/// Calls Python code, and stops there if the interpreter ends meanwhile.
nb::object call_python(nb::handle function, const nb::tuple& arguments);

/// Is stopped once the process exits, unless this is the thread that ends it.
std::stop_token exit_token();

/// A fork waits only so long. A child that it made during a call must stay out of the library.
void refuse_if_forked_during_call();

void watch_fork_and_exit();

}  // namespace tenon::python
