#pragma once

#include <cstddef>
#include <functional>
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
  bool is_without_guests = false;
  bool is_decomposed = false;
  bool has_dense_inputs = false;
  bool is_fenced = false;
  bool hides_packed = false;

  /// What fills fresh memory, and what surrounds the inputs' elements.
  std::byte poison = kPoison;
  std::byte input_poison = kPoison;

  Sharing sharing = Sharing::none;
  uint64_t seed = 0;

  /// With these, the case is run as a graph, which has run on other elements before.
  std::optional<CompileOptions> compile = std::nullopt;
  GraphForm form = {};
};

/// The outputs of a call, or else its error. A decomposition that declines gives neither.
struct Outcome {
  std::optional<Arrays> outputs = std::nullopt;
  std::optional<Error> error = std::nullopt;

  /// Whether its way of sharing split any loop.
  bool has_split = false;

  [[nodiscard]] bool failed_with(ErrorCode code) const { return error && error->code() == code; }
};

/// The elements of the tensors that `compute` gives, or the error that it throws.
Outcome outcome_of(const std::function<std::optional<std::vector<Tensor>>()>& compute);

/// Those of a case's inputs that are inputs of its graph too.
std::vector<Tensor> arguments_for(const Graph& graph, const Schema& schema,
                                  const std::vector<Tensor>& inputs);

/// Computes a case. Throws a Violation if that changes an input or goes outside a buffer.
Outcome run_case(const Subject& subject, const Case& call, const Way& way = {});

}  // namespace tenon::opctl::check
