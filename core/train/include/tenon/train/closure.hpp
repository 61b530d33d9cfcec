/// Tracing code so that its graph never silently stands for an older state.
#pragma once

#include <functional>
#include <memory>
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

  /// Whether each still holds the elements that the code read, and no other tensor that it read has
  /// become a variable.
  [[nodiscard]] bool is_current() const;

  /// Call it before each run of a graph that cannot be traced again. It is an error if a parameter
  /// or variable has changed. Code that is being traced comes to depend on them too.
  void require_unchanged() const;

 private:
  std::shared_ptr<train::Reads> reads_;
};

/// Whether this thread is running the code of a Closure.
[[nodiscard]] bool is_tracing();

}  // namespace tenon
