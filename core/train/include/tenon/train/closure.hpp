/// Tracing code so that its graph never silently stands for an older state.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tenon/core/graph.hpp>

namespace tenon {

namespace train {
struct Reads;
}

/// The parameters and variables that traced code read, and that its graph holds as constants.
class Closure {
 public:
  /// Runs `code`, which builds with `builder`. Its calls with side effects all go into the graph.
  /// It may not set a real parameter, nor read or write a real gradient: the graph would not.
  Closure(GraphBuilder& builder, const std::function<void()>& code);

  /// Whether each still holds the elements that the code read.
  [[nodiscard]] bool is_current() const;

  /// The name of a parameter that does not, if there is one.
  [[nodiscard]] std::optional<std::string> changed_parameter() const;

 private:
  std::shared_ptr<train::Reads> reads_;
};

/// Whether this thread is running the code of a Closure.
[[nodiscard]] bool is_tracing();

}  // namespace tenon
