#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tenon/tenon.hpp>

#include "opctl/check/arrays.hpp"
#include "opctl/check/call_graph.hpp"
#include "opctl/check/subject.hpp"

namespace tenon::opctl::check {

/// One way to compute a case. The default is an eager call on one thread of the home device.
struct Way {
  /// For messages, such as "in graph mode".
  std::string name = "in an eager call";

  std::optional<Device> device = std::nullopt;
  bool is_threaded = false;
  bool is_decomposed = false;
  bool has_dense_inputs = false;
  std::byte poison = kPoison;

  /// With these, the case is run as a graph, twice.
  std::optional<CompileOptions> compile = std::nullopt;
  GraphForm form = {};
};

/// The outputs of a call, or else its error. A decomposition that declines gives neither.
struct Outcome {
  std::optional<Arrays> outputs = std::nullopt;
  std::optional<Error> error = std::nullopt;

  [[nodiscard]] bool failed_with(ErrorCode code) const { return error && error->code() == code; }
};

/// Computes a case. Throws a Violation if that changes an input or writes outside a buffer.
Outcome run_case(const Subject& subject, const Case& call, const Way& way = {});

}  // namespace tenon::opctl::check
