/// What an operator must satisfy. Each `check_` function throws a Violation if a case shows that it
/// does not, and otherwise returns whether the case put the property to the test.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "opctl/check/runner.hpp"

namespace tenon::opctl::check {

/// How much is left of the checks that are too slow for every case.
struct Budget {
  /// The size of the largest case that was tried for races, and how often each is.
  int64_t most_raced_elements = 0;
  int race_attempts = 1;

  /// The cases that may still meet every twin, instead of a few.
  int twin_sweeps = 24;
};

/// A case that the hooks accept, and what a plain eager call makes of it.
struct Trial {
  const Subject& subject;
  const Case& call;
  Outcome outcome;
  Budget& budget;

  /// Whether its outputs were compared with any others, and whether rounding left that open.
  bool is_compared = false;
  bool is_inconclusive = false;

  /// Whether it is tried for races, and whether its kernel shares a loop, or packs an input.
  bool is_raced = false;
  bool has_split = false;
  bool has_packed = false;

  /// Whether it is long enough for a timer to interrupt its workers.
  [[nodiscard]] bool is_large() const;
};

/// Computes a case in another way, and throws unless that gives the trial's outputs or its error.
/// Returns whether outputs were compared.
bool require_agreement(const char* property, Trial& trial, const Way& way);

/// The same, for an outcome that is at hand.
bool require_agreement(const char* property, Trial& trial, const Way& way, const Outcome& other);

/// Whether a decomposition or a gradient calls an operator that is not there.
bool is_missing_operator(const Error& error);

/// The ways of sharing loops in which a trial is tried for races.
std::vector<Sharing> racing_ways(const Trial& trial);

/// The plugins whose kernels or bodies have taken a trial's case.
std::set<std::string> serving_plugins(const Trial& trial);

/// Calls that differ from this one in one way, which the key of a packed form or of a cache may
/// have to name. The `packed` inputs keep their sizes.
std::vector<Case> twins_of(const Subject& subject, const Case& call, const std::set<int>& packed);

/// Has two threads make the first calls of a kernel, in a process that has made none.
void require_safe_first_use(const Subject& subject, const Case& call, uint64_t seed);

/// Whether the hooks accept a case, and it is small enough to run. A hook's fault is a Violation.
bool is_runnable(const Subject& subject, const Case& call);

/// The call succeeds, unless it rejects the elements that it is given.
bool check_kernel(Trial& trial);

/// Every output element is written, and none depends on what memory held before.
bool check_outputs(Trial& trial);

/// Nothing is read past the end of an input, its shape or strides, or an attribute's list.
bool check_reads(Trial& trial);

/// An operator that claims to join its inputs does.
bool check_joining(Trial& trial);

/// What is inferred from unknown ranks, sizes and contents holds for the actual ones.
bool check_inference(Trial& trial);

/// Each of these other ways gives the same outputs, or the same error.
bool check_strides(Trial& trial);
bool check_modes(Trial& trial);
bool check_fusion(Trial& trial);
bool check_threads(Trial& trial);
bool check_replacement(Trial& trial);
bool check_weights(Trial& trial);
bool check_races(Trial& trial);
bool check_decomposition(Trial& trial);
bool check_devices(Trial& trial);

/// The gradient runs, and gives each input a tensor of its shape.
bool check_gradient_shapes(Trial& trial);

/// The gradient is the same however its kernels' loops are shared.
bool check_gradient_races(Trial& trial);

/// The gradient matches finite differences.
bool check_gradient_values(Trial& trial);

}  // namespace tenon::opctl::check
