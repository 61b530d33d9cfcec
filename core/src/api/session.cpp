#include <algorithm>
#include <atomic>
#include <tenon/core/session.hpp>
#include <utility>

#include "api/named_ports.hpp"
#include "base/access.hpp"
#include "base/strings.hpp"
#include "dispatch/observation.hpp"
#include "dispatch/traced_code.hpp"
#include "execute/carried_state.hpp"
#include "infer/ports.hpp"

namespace tenon {
namespace detail {

/// What is behind a Session.
class SessionState {
 public:
  /// Access to the state: for any number of readers at once, or else for one writer. It never
  /// waits.
  class Turn {
   public:
    enum class Kind : uint8_t { reading, writing };

    Turn(SessionState& session, Kind kind) : session_(session), kind_(kind) {
      int users = session.users_.load(std::memory_order_relaxed);
      do {
        if (users == kWriter || (kind == Kind::writing && users != 0)) {
          reject("the session is in use by another thread\ngive each thread a session of its own");
        }
      } while (!session.users_.compare_exchange_weak(
          users, kind == Kind::writing ? kWriter : users + 1, std::memory_order_acquire));
    }

    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    ~Turn() {
      session_.users_.fetch_sub(kind_ == Kind::writing ? kWriter : 1, std::memory_order_release);
    }

    CarriedState* operator->() const { return &session_.carried_; }

   private:
    SessionState& session_;
    Kind kind_;
  };

  SessionState(Function function, CarriedState carried)
      : function_(std::move(function)), carried_(std::move(carried)) {}

  [[nodiscard]] const Function& function() const { return function_; }

  Turn reading() { return {*this, Turn::Kind::reading}; }
  Turn writing() { return {*this, Turn::Kind::writing}; }

 private:
  static constexpr int kWriter = -1;

  Function function_;
  CarriedState carried_;

  /// How many read it, or kWriter.
  std::atomic<int> users_ = 0;
};

namespace {

std::span<const StatePlaces> state_places(const FunctionState& function) {
  return function.state_types() == nullptr ? std::span<const StatePlaces>()
                                           : function.state_types()->places();
}

void refuse_buffers_for_state(const CompileOptions& compiled, const RunOptions& options) {
  for (const auto& [name, tensor] : options.outputs) {
    if (std::ranges::count(compiled.state, name, &StatePair::output) > 0) {
      reject("output {} is the session's state, and takes no buffer", quote(name));
    }
  }
}

}  // namespace
}  // namespace detail

using detail::Access;

Session Function::session() const {
  return Session(std::make_unique<detail::SessionState>(*this, detail::CarriedState(*state_)));
}

Session::Session(std::unique_ptr<detail::SessionState> state) : state_(std::move(state)) {}

Session::Session(const Session& other)
    : state_(std::make_unique<detail::SessionState>(other.function(),
                                                    other.own_state().reading()->clone())) {}

Session& Session::operator=(const Session& other) {
  if (this != &other) {
    *this = Session(other);
  }
  return *this;
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

detail::SessionState& Session::own_state() const {
  if (state_ == nullptr) {
    detail::reject("the session was moved from");
  }
  return *state_;
}

NamedTensors Session::operator()(const NamedTensors& inputs, const RunOptions& options) {
  if (detail::traced_code != nullptr || detail::current_observer != nullptr) {
    detail::reject(
        "a session's state cannot be traced or recorded\n"
        "call its function instead, and feed the state back by hand");
  }
  detail::refuse_buffers_for_state(function().options(), options);

  const Function whole = detail::function_for(function(), inputs);
  detail::FunctionState& state = Access::state(whole);
  const std::vector<Tensor> given =
      detail::inputs_in_order(state.graph(), inputs, detail::state_places(state));
  const std::vector<Tensor> settled = detail::settled_inputs(given);
  return detail::named_outputs(
      state.graph(),
      own_state().writing()->advance(state, settled.empty() ? given : settled, options));
}

PlanInfo Session::warm(const std::vector<ValueType>& inputs) {
  const Function whole = Access::requiring(function(), detail::names_of(inputs));
  detail::FunctionState& state = Access::state(whole);
  std::vector<ValueType> types = detail::usual_input_types(state.graph(), inputs);
  for (size_t input = 0; input < types.size(); ++input) {
    if (std::ranges::count(detail::state_places(state), input, &detail::StatePlaces::input) == 0) {
      detail::require_whole_type(types[input]);
    } else if (std::ranges::count(inputs, types[input].name, &ValueType::name) > 0) {
      detail::reject("input {} is the session's state, and has the type of that",
                     detail::quote(types[input].name));
    }
  }

  std::vector<std::string> warnings;
  detail::check_input_types(state.graph(), types, warnings);
  own_state().reading()->complete(state, types);
  return whole.warm(types);
}

NamedTensors Session::state() const { return own_state().reading()->read(); }

void Session::set_state(const NamedTensors& values) { own_state().writing()->set(values); }

void Session::reset() { own_state().writing()->reset(); }

int64_t Session::length() const { return own_state().reading()->length(); }

void Session::truncate(int64_t length) { own_state().writing()->truncate(length); }

const Function& Session::function() const { return own_state().function(); }

}  // namespace tenon
