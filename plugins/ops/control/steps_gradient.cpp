#include "steps_gradient.hpp"

#include <cstdint>
#include <string>
#include <vector>

#include "body.hpp"

namespace tenon::control {
namespace {

int64_t axis_at(Ints axes, int index) { return axes.empty() ? 0 : axes[index]; }

Value reversed(Value sequence, int64_t axis) {
  return sequence.owner().call(
      "slice", {sequence},
      {{"starts", {-1}}, {"stops", {INT64_MIN}}, {"axes", {axis}}, {"steps", {-1}}});
}

/// An input for one item of a sequence.
Value add_item_input(const SubgraphBuilder& body, Value sequence, int64_t axis) {
  const PartialShape shape = sequence.partial_shape();
  return body.add_input(sequence.dtype(), shape ? shape->without_axis(axis) : shape);
}

void require_steady(int state, Value before, Value after) {
  if (before.has_rank() && after.has_rank() && !may_match(before.shape(), after.shape())) {
    unsupported("in a graph it has a gradient only if its states keep their shapes, but state ",
                state, " goes from ", before.shape(), " to ", after.shape());
  }
}

/// A call of `scan` and its body, built side by side: states, then sequences, then captures.
class ScanBuilder {
 public:
  explicit ScanBuilder(const Builder& outer) : body(SubgraphBuilder::begin(outer)), outer_(outer) {}

  /// Each adds an operand, and gives what the body sees of it.
  Value state(Value first) {
    ++states_;
    return capture(first);
  }

  Value backward_sequence(Value sequence, int64_t axis) {
    input_axes_.push_back(axis);
    operands_.push_back(reversed(sequence, axis));
    return add_item_input(body, sequence, axis);
  }

  Value capture(Value value) {
    operands_.push_back(value);
    return body.add_input_like(value);
  }

  [[nodiscard]] Values call(Ints output_axes) const {
    const Subgraph graph = body.finish();
    return outer_.add({.op = "scan",
                       .inputs = operands_,
                       .arguments = {{"body", graph},
                                     {"states", states_},
                                     {"sequences", std::ssize(input_axes_)},
                                     {"input_axes", Ints(input_axes_)},
                                     {"output_axes", output_axes}},
                       .output_count = graph.output_count()});
  }

  SubgraphBuilder body;

 private:
  Builder outer_;
  Values operands_;
  int64_t states_ = 0;
  std::vector<int64_t> input_axes_;
};

/// A place is that of an input, among the call's and the body's alike.
class StepsGradient {
 public:
  StepsGradient(GradientContext& ctx, const Steps& steps)
      : ctx_(ctx),
        steps_(steps),
        upstreams_(ctx.upstreams()),
        first_state_(static_cast<int>(steps.control_inputs.size())),
        first_sequence_(first_state_ + steps.states),
        first_capture_(first_sequence_ + steps.sequences) {}

  void run() {
    ScanBuilder scan(ctx_);

    // The scan's states are the gradients of the floating-point states and the wanted captures.
    std::vector<int> places;
    Values carried(ctx_.input_count());
    for (int place = first_state_; place < ctx_.input_count(); ++place) {
      const bool is_state = place < first_sequence_;
      const Value input = ctx_.input(place);
      if (is_state ? kFloats.contains(input.dtype()) : ctx_.wants(place) && !is_sequence(place)) {
        const Value last = is_state ? upstreams_[place - first_state_] : Value();
        places.push_back(place);
        carried[place] = scan.state(or_zeros_like(last, input));
      }
    }

    std::vector<int64_t> output_axes;
    for (int place = first_sequence_; place < first_capture_; ++place) {
      if (ctx_.wants(place)) {
        places.push_back(place);
        output_axes.push_back(sequence_axis(place));
      }
    }

    build_backward_body(scan, places, carried);
    const Values found = scan.call(output_axes);
    for (size_t index = 0; index < places.size(); ++index) {
      const int place = places[index];
      ctx_.set_gradient(
          place, is_sequence(place) ? reversed(found[index], sequence_axis(place)) : found[index]);
    }
  }

 private:
  [[nodiscard]] bool is_sequence(int place) const {
    return place >= first_sequence_ && place < first_capture_;
  }

  [[nodiscard]] int64_t sequence_axis(int place) const {
    return axis_at(steps_.input_axes, place - first_sequence_);
  }

  [[nodiscard]] Value add_body_input(const SubgraphBuilder& body, int place) const {
    if (place < first_state_) {
      return body.add_input(steps_.control_inputs[place], Shape{});
    }
    return is_sequence(place) ? add_item_input(body, ctx_.input(place), sequence_axis(place))
                              : body.add_input_like(ctx_.input(place));
  }

  /// Each of the body's inputs up to its last state, as it was in every step.
  [[nodiscard]] Values history() const {
    if (first_sequence_ == 0) {
      return {};
    }

    const SubgraphBuilder body = SubgraphBuilder::begin(ctx_);
    Values seen;
    for (int place = 0; place < ctx_.input_count(); ++place) {
      seen.push_back(add_body_input(body, place));
    }
    const Values results = body.call_graph(steps_.body, seen);
    for (int state = 0; state < steps_.states; ++state) {
      require_steady(state, seen[first_state_ + state], results[steps_.control_results + state]);
    }

    for (int result = 0; result < steps_.control_results + steps_.states; ++result) {
      body.add_output(results[result]);
    }
    for (int place = 0; place < first_sequence_; ++place) {
      body.add_output(seen[place]);
    }

    Arguments changes = {{"body", body.finish()}};
    if (!steps_.output_axes.empty()) {
      changes.emplace_back("output_axes", Ints());
    }
    const Values outputs = ctx_.add({.op = std::string(ctx_.op()),
                                     .inputs = ctx_.inputs(),
                                     .arguments = ctx_.arguments(changes),
                                     .output_count = steps_.states + first_sequence_,
                                     .version = ctx_.version()});
    return {outputs.begin() + steps_.states, outputs.end()};
  }

  /// The body gives a gradient for each of `places`, some of which are `carried` along.
  void build_backward_body(ScanBuilder& scan, const std::vector<int>& places,
                           const Values& carried) const {
    Values seen;
    for (const Value stacked : history()) {
      seen.push_back(scan.backward_sequence(stacked, 0));
    }
    for (int place = first_sequence_; place < first_capture_; ++place) {
      seen.push_back(scan.backward_sequence(ctx_.input(place), sequence_axis(place)));
    }

    Values arriving(steps_.control_results);
    arriving.insert(arriving.end(), carried.begin() + first_state_,
                    carried.begin() + first_sequence_);
    for (int output = steps_.states; output < ctx_.output_count(); ++output) {
      const Value stacked = upstreams_[output];
      const int64_t axis = axis_at(steps_.output_axes, output - steps_.states);
      arriving.push_back(stacked ? scan.backward_sequence(stacked, axis) : Value());
    }
    for (int place = first_capture_; place < ctx_.input_count(); ++place) {
      seen.push_back(scan.capture(ctx_.input(place)));
    }

    std::vector<bool> wanted(seen.size());
    for (const int place : places) {
      wanted[place] = true;
    }
    const Values found = scan.body.call_graph_gradient(steps_.body, seen, arriving, wanted);
    for (const int place : places) {
      const Value share = or_zeros_like(found[place], seen[place]);
      scan.body.add_output(place >= first_capture_ ? carried[place] + share : share);
    }
  }

  GradientContext& ctx_;
  const Steps& steps_;
  Values upstreams_;
  int first_state_;
  int first_sequence_;
  int first_capture_;
};

}  // namespace

void steps_gradient(GradientContext& ctx, const Steps& steps) {
  if (ctx.executes()) {
    decline();
  }
  StepsGradient(ctx, steps).run();
}

}  // namespace tenon::control
