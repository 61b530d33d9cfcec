/// The process's one runtime, and how Python waits for it.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>
#include <tenon/tenon.hpp>

#include "gil.hpp"

namespace tenon::python {

/// Made on first use, under the GIL, and never destroyed: tensors may outlive the interpreter.
const Runtime& runtime();

/// Sets the options of a runtime that has not been made yet.
void configure(RuntimeOptions options);

/// Issues the runtime's warnings as Python's. They are logged on any thread, but wait for this.
void issue_warnings();

/// Runs `work` without the GIL. On the main thread Ctrl-C cancels it, and on another an exit.
void run_released(const std::function<void(const Cancellation&)>& work);

/// The same, for work that has a result.
template <typename Work>
auto released(const Work& work) {
  std::optional<decltype(work(Cancellation()))> result;
  run_released([&](const Cancellation& cancellation) { result.emplace(work(cancellation)); });
  return std::move(*result);
}

/// Raises each Error as the class of tenon._errors for its code.
void translate_errors();

}  // namespace tenon::python
