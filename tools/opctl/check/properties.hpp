/// What an operator must satisfy. Each `check_` function throws a Violation if a case shows that it
/// does not, and otherwise returns whether the case put the property to the test.
#pragma once

#include "opctl/check/runner.hpp"

namespace tenon::opctl::check {

/// A case that the hooks accept, and what a plain eager call makes of it.
struct Trial {
  const Subject& subject;
  const Case& call;
  Outcome outcome;
};

/// Whether the hooks accept a case, and it is small enough to run. A hook's fault is a Violation.
bool is_runnable(const Subject& subject, const Case& call);

/// The call succeeds, unless it rejects the elements that it is given.
bool check_kernel(const Trial& trial);

/// Every output element is written, and none depends on what memory held before.
bool check_outputs(const Trial& trial);

/// What is inferred from unknown ranks, sizes and contents holds for the actual ones.
bool check_inference(const Trial& trial);

/// Each of these other ways gives the same outputs, or the same error.
bool check_strides(const Trial& trial);
bool check_modes(const Trial& trial);
bool check_fusion(const Trial& trial);
bool check_threads(const Trial& trial);
bool check_decomposition(const Trial& trial);
bool check_devices(const Trial& trial);

/// The gradient runs, and gives each input a tensor of its shape.
bool check_gradient_shapes(const Trial& trial);

/// The gradient matches finite differences.
bool check_gradient_values(const Trial& trial);

}  // namespace tenon::opctl::check
