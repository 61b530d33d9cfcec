#include "loops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tenon/core/runtime.hpp>

#include "replay.hpp"
#include "sweep.hpp"

namespace tenon::train {
namespace {

using Tensors = std::vector<Tensor>;
using Axes = std::vector<int64_t>;

/// A loop's body takes the step's number and a condition before its states, and gives a condition.
constexpr size_t kLoopControls = 2;

template <typename T>
T attribute_of(const Step& step, std::string_view name) {
  const auto found = std::ranges::find(step.attributes, name, &Attribute::name);
  const T* value = found == step.attributes.end() ? nullptr : std::get_if<T>(&found->value());
  return value == nullptr ? T() : *value;
}

/// An empty list of axes stands for zeros.
int64_t axis_at(const Axes& axes, size_t index) { return axes.empty() ? 0 : axes[index]; }

Tensor reversed(const Tensor& sequence, int64_t axis) {
  return call_on("slice", {sequence},
                 {{"starts", {-1}}, {"stops", {INT64_MIN}}, {"axes", {axis}}, {"steps", {-1}}});
}

/// The rank and the known sizes of a tensor, or of its items along an axis.
PartialShape known_sizes(const Tensor& like, std::optional<int64_t> axis = std::nullopt) {
  const PartialShape shape = like.partial_shape();
  if (!shape.has_rank()) {
    return PartialShape::unknown();
  }

  std::vector<Size> sizes;
  for (const Size& size : shape.sizes()) {
    sizes.push_back(size.is_known() ? size : Size("?"));
  }
  if (axis) {
    sizes.erase((*axis < 0 ? sizes.end() : sizes.begin()) + *axis);
  }
  return sizes;
}

bool surely_differ(const PartialShape& first, const PartialShape& second) {
  const auto may_match = [](const Size& one, const Size& other) {
    return !one.is_known() || !other.is_known() || one == other;
  };
  return first.has_rank() && second.has_rank() &&
         !std::ranges::equal(first.sizes(), second.sizes(), may_match);
}

/// A call of `scan` and its body, built side by side: states, then sequences, then captures.
class ScanBuilder {
 public:
  explicit ScanBuilder(const Runtime& runtime) : body(runtime) {}

  /// Each adds an operand, and gives what the body sees of it.
  Tensor state(const Tensor& first) {
    ++states_;
    return capture(first);
  }

  Tensor backward_sequence(const Tensor& sequence, int64_t axis) {
    input_axes_.push_back(axis);
    operands_.push_back(reversed(sequence, axis));
    return body.input("", sequence.dtype(), known_sizes(sequence, axis));
  }

  Tensor capture(const Tensor& value) {
    operands_.push_back(value);
    return body.input("", value.dtype(), known_sizes(value));
  }

  [[nodiscard]] Tensors call(const Axes& output_axes) const {
    const Graph graph = body.finish();
    return graph.runtime().op("scan")(operands_, {{"body", graph},
                                                  {"states", states_},
                                                  {"sequences", std::ssize(input_axes_)},
                                                  {"input_axes", input_axes_},
                                                  {"output_axes", output_axes}});
  }

  GraphBuilder body;

 private:
  Tensors operands_;
  int64_t states_ = 0;
  Axes input_axes_;
};

/// An input of the call has the same place among the body's inputs.
class LoopGradient {
 public:
  LoopGradient(const Step& step, const Tensors& inputs, const Tensors& upstream,
               const std::vector<bool>& wanted)
      : step_(step),
        inputs_(inputs),
        upstream_(upstream),
        wanted_(wanted),
        body_(*attribute_of<std::shared_ptr<const Graph>>(step, "body")),
        input_axes_(attribute_of<Axes>(step, "input_axes")),
        is_loop_(step.op->name() == "loop"),
        states_(attribute_of<int64_t>(step, "states")),
        first_state_(is_loop_ ? kLoopControls : 0),
        first_result_(is_loop_ ? 1 : 0),
        first_sequence_(first_state_ + states_),
        first_capture_(first_sequence_ + attribute_of<int64_t>(step, "sequences")) {}

  [[nodiscard]] Tensors run() const {
    ScanBuilder scan(body_.runtime());

    // The scan's states are the gradients of the floating-point states and the wanted captures.
    std::vector<size_t> places;
    Tensors carried;
    for (size_t place = first_state_; place < inputs_.size(); ++place) {
      const bool is_state = place < first_sequence_;
      if (is_state ? is_floating(inputs_[place]) : wanted_[place] && !is_sequence(place)) {
        const Tensor last = is_state ? upstream_[place - first_state_] : Tensor();
        places.push_back(place);
        carried.push_back(scan.state(last ? last : call_on("zeros_like", {inputs_[place]})));
      }
    }

    Axes output_axes;
    for (size_t place = first_sequence_; place < first_capture_; ++place) {
      if (wanted_[place]) {
        places.push_back(place);
        output_axes.push_back(sequence_axis(place));
      }
    }

    build_backward_body(scan, places, carried);
    const Tensors found = scan.call(output_axes);
    Tensors by_input(inputs_.size());
    for (size_t index = 0; index < places.size(); ++index) {
      if (const size_t place = places[index]; wanted_[place]) {
        by_input[place] =
            is_sequence(place) ? reversed(found[index], sequence_axis(place)) : found[index];
      }
    }
    return by_input;
  }

 private:
  [[nodiscard]] bool is_sequence(size_t place) const {
    return place >= first_sequence_ && place < first_capture_;
  }

  [[nodiscard]] int64_t sequence_axis(size_t place) const {
    return axis_at(input_axes_, place - first_sequence_);
  }

  [[nodiscard]] Tensor body_input(GraphBuilder& builder, size_t place) const {
    if (place < first_state_) {
      return builder.input("", place == 0 ? DType::int64 : DType::boolean, Shape{});
    }
    const Tensor& given = inputs_[place];
    return builder.input(
        "", given.dtype(),
        is_sequence(place) ? known_sizes(given, sequence_axis(place)) : known_sizes(given));
  }

  void require_steady(size_t state, const Tensor& before, const Tensor& after) const {
    if (surely_differ(before.partial_shape(), after.partial_shape())) {
      fail_at(
          step_, ErrorCode::unsupported,
          fmt::format("in a graph it has a gradient only if its states keep their shapes, but "
                      "state {} goes from {} to {}",
                      state, to_string(before.partial_shape()), to_string(after.partial_shape())));
    }
  }

  /// Each of the body's inputs up to its last state, as it was in every step.
  [[nodiscard]] Tensors history() const {
    if (first_sequence_ == 0) {
      return {};
    }

    GraphBuilder builder(body_.runtime());
    Tensors seen;
    for (size_t place = 0; place < inputs_.size(); ++place) {
      seen.push_back(body_input(builder, place));
    }
    const Tensors results = replay(body_, seen, builder);
    for (size_t state = 0; state < states_; ++state) {
      require_steady(state, seen[first_state_ + state], results[first_result_ + state]);
    }

    for (size_t index = 0; index < first_result_ + states_; ++index) {
      builder.output("", results[index]);
    }
    for (size_t place = 0; place < first_sequence_; ++place) {
      builder.output("", seen[place]);
    }

    Attributes attributes = step_.attributes;
    std::erase_if(attributes, [](const Attribute& attribute) {
      return attribute.name() == "body" || attribute.name() == "output_axes";
    });
    attributes.emplace_back("body", builder.finish());
    const Tensors outputs = (*step_.op)(inputs_, attributes);
    return {outputs.begin() + static_cast<ptrdiff_t>(states_), outputs.end()};
  }

  /// The body gives a gradient for each of `places`, the first of which are `carried` along.
  void build_backward_body(ScanBuilder& scan, const std::vector<size_t>& places,
                           const Tensors& carried) const {
    Tensors seen;
    for (const Tensor& stacked : history()) {
      seen.push_back(scan.backward_sequence(stacked, 0));
    }
    for (size_t place = first_sequence_; place < first_capture_; ++place) {
      seen.push_back(scan.backward_sequence(inputs_[place], sequence_axis(place)));
    }

    Tensors arriving(upstream_.size());
    const auto item_axes = attribute_of<Axes>(step_, "output_axes");
    for (size_t output = states_; output < upstream_.size(); ++output) {
      if (const Tensor& stacked = upstream_[output]) {
        arriving[output] = scan.backward_sequence(stacked, axis_at(item_axes, output - states_));
      }
    }
    for (size_t place = first_capture_; place < inputs_.size(); ++place) {
      seen.push_back(scan.capture(inputs_[place]));
    }

    Tensors variables;
    for (size_t index = 0; index < places.size(); ++index) {
      attach_grad(variables.emplace_back(seen[places[index]]));
      if (places[index] < first_sequence_) {
        arriving[places[index] - first_state_] = carried[index];
      }
    }

    const Tensors outputs = replay(body_, seen, scan.body);
    const Tensors found =
        gradients_from(std::span(outputs).subspan(first_result_), arriving, variables);
    for (size_t index = 0; index < places.size(); ++index) {
      const bool is_summed = places[index] >= first_capture_;
      scan.body.output("",
                       is_summed ? call_on("add", {carried[index], found[index]}) : found[index]);
    }
  }

  /// Like `gradients`, but an output without a head has no part in them.
  static Tensors gradients_from(std::span<const Tensor> outputs, const Tensors& arriving,
                                const Tensors& variables) {
    Tensors results;
    Tensors heads;
    for (size_t index = 0; index < arriving.size(); ++index) {
      if (arriving[index]) {
        results.push_back(outputs[index]);
        heads.push_back(arriving[index]);
      }
    }
    return gradients(results, variables, {.heads = heads});
  }

  const Step& step_;
  const Tensors& inputs_;
  const Tensors& upstream_;
  const std::vector<bool>& wanted_;
  Graph body_;
  Axes input_axes_;
  bool is_loop_;
  size_t states_;
  size_t first_state_;
  size_t first_result_;
  size_t first_sequence_;
  size_t first_capture_;
};

}  // namespace

bool is_looping(const Step& step) { return step.op->name() == "loop" || step.op->name() == "scan"; }

std::vector<Tensor> loop_gradients(const Step& step, const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& upstream,
                                   const std::vector<bool>& wanted) {
  return LoopGradient(step, inputs, upstream, wanted).run();
}

}  // namespace tenon::train
