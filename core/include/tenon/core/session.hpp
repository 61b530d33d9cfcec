#pragma once

#include <cstdint>
#include <memory>
#include <tenon/core/function.hpp>
#include <vector>

namespace tenon {

namespace detail {
class SessionState;
}

/// One stream of calls of a function, such as a conversation, with the state that each call hands
/// to the next. Sessions share their function and its weights, and may run on different threads.
/// Using one session from two threads at once is an error. A member that throws changes nothing.
class Session {
 public:
  /// A copy goes on from the same state, on its own.
  Session(const Session& other);
  Session& operator=(const Session& other);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// Runs the function on these inputs and the state, and gives the outputs that are not state.
  NamedTensors operator()(const NamedTensors& inputs, const RunOptions& options = {});

  /// Makes the plan for a next call on such inputs, and describes it. See `Function::warm`.
  PlanInfo warm(const std::vector<ValueType>& inputs = {});

  /// A copy of the state, by the names of the inputs. It lacks what no call has made and nobody has
  /// set, as the first call decides its shape.
  [[nodiscard]] NamedTensors state() const;

  /// Replaces the named parts of the state by copies of these tensors.
  void set_state(const NamedTensors& values);

  /// Forgets the state, so that the next call is like the first.
  void reset();

  /// How long the state that grows has become: 0 before the first call.
  [[nodiscard]] int64_t length() const;

  /// Cuts the state that grows back to its first `length` rows. Any other that calls have changed
  /// would not go back with it, so a session that has such state refuses.
  void truncate(int64_t length);

  [[nodiscard]] const Function& function() const;

 private:
  friend class Function;

  explicit Session(std::unique_ptr<detail::SessionState> state);

  [[nodiscard]] detail::SessionState& own_state() const;

  std::unique_ptr<detail::SessionState> state_;
};

}  // namespace tenon
