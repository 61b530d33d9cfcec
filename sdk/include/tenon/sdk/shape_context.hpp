#pragma once

#include <tenon/abi.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <tenon/sdk/context.hpp>
#include <tenon/sdk/shape.hpp>
#include <vector>

namespace tenon::sdk {

/// The elements of an integer tensor, as inference knows them.
using Dims = std::span<const Dim>;

/// What a shape hook works with. Write the hook as if everything were known: asking for a rank or a
/// number that is not ends the hook quietly, and it runs again when more is known.
class ShapeContext : public OperandContext {
 public:
  explicit ShapeContext(TenonShapeCall& call)
      : OperandContext(call.context, *call.operands), call_(&call) {}

  [[nodiscard]] bool has_rank(int input) const {
    return raw_input(input).rank != TENON_RANK_UNKNOWN;
  }

  /// An input's shape. If its rank is unknown, the hook ends.
  [[nodiscard]] Shape input(int index) const { return Shape::of(raw_input(index)); }

  [[nodiscard]] PartialShape partial_input(int index) const {
    return has_rank(index) ? PartialShape(input(index)) : std::nullopt;
  }

  /// Has no effect on an optional output that the call leaves out.
  void set_output(int output, const Shape& shape) {
    if (output < output_count()) {
      write(shape, raw_output(output));
    }
  }

  /// States that two sizes are equal, and returns the better known. If they cannot be, the hook
  /// ends, and the call fails with `rule` as its cause even if the hook catches that.
  Dim unify(Dim left, Dim right, const char* rule, int64_t axis = -1) {
    if (left.raw() == right.raw()) [[likely]] {
      return left;
    }
    TenonDim unified = TENON_DIM_UNKNOWN;
    detail::check(detail::host->unify(call_, left.raw(), right.raw(), rule,
                                      static_cast<int32_t>(axis), &unified));
    return unified;
  }

  /// States an input's shape, and returns the better known. An unknown rank is learnt from it.
  Shape unify_input(int index, const Shape& expected, const char* rule) {
    if (!has_rank(index)) {
      detail::host->refine_input(call_, index, static_cast<int32_t>(expected.rank()),
                                 reinterpret_cast<const TenonDim*>(expected.data()));
      return expected;
    }

    Shape shape = input(index);
    if (shape.rank() != expected.rank()) [[unlikely]] {
      conflict(to_text(rule, "\nrank ", shape.rank(), " is not ", expected.rank()));
    }
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = unify(shape[axis], expected[axis], rule, axis);
    }
    return shape;
  }

  /// States that all inputs have one shape, and returns it.
  Shape unify_inputs(const char* rule = "the inputs must have one shape") {
    int ranked = 0;
    while (ranked + 1 < input_count() && !(has_input(ranked) && has_rank(ranked))) {
      ++ranked;
    }

    Shape shape = input(ranked);
    for (int index = 0; index < input_count(); ++index) {
      if (index != ranked && has_input(index)) {
        shape = unify_input(index, shape, rule);
      }
    }
    return shape;
  }

  /// The shape that two broadcast to, by NumPy's rule.
  Shape broadcast(const Shape& left, const Shape& right) {
    const int64_t rank = left.rank() > right.rank() ? left.rank() : right.rank();
    const auto size_in = [rank](const Shape& shape, int64_t axis) {
      const int64_t own_axis = axis - (rank - shape.rank());
      return own_axis < 0 ? Dim(1) : shape[own_axis];
    };

    Shape result;
    for (int64_t axis = 0; axis < rank; ++axis) {
      result.push_back(broadcast(size_in(left, axis), size_in(right, axis), axis));
    }
    return result;
  }

  /// A size from 0 to `upper_bound` that only the kernel can tell. One `key` gives one size.
  Dim data_dependent_size(Dim upper_bound = Dim::unknown(), int key = 0) {
    return detail::host->data_dependent_size(call_, key, upper_bound.raw());
  }

  /// Whether anything is known of an input's elements.
  [[nodiscard]] bool has_contents(int input) const {
    return has_input(input) && call_->contents != nullptr && call_->contents[input] != nullptr;
  }

  /// The elements of an integer or bool input, each a number, an expression or unknown. If not even
  /// their count is known, the hook ends.
  [[nodiscard]] Dims integers(int index) const {
    const auto count = static_cast<size_t>(input(index).count().value());
    if (has_contents(index) && !kFloats.contains(input_dtype(index))) [[likely]] {
      return {static_cast<const Dim*>(call_->contents[index]), count};
    }
    if (count > kUnknownElements.size()) {
      decline();
    }
    return {kUnknownElements.data(), count};
  }

  /// The elements of a floating-point input. If they are not known, the hook ends.
  [[nodiscard]] Floats reals(int index) const {
    if (!has_contents(index) || !kFloats.contains(input_dtype(index))) {
      decline();
    }
    return {static_cast<const double*>(call_->contents[index]),
            static_cast<size_t>(input(index).count().value())};
  }

  /// Whether `set_contents` would be of use. In eager calls it never is.
  [[nodiscard]] bool tracks_contents() const { return call_->tracks_contents != 0; }

  /// States the elements of a small integer or bool output, exactly as a kernel would compute them.
  void set_contents(int output, Dims elements) {
    if (tracks_contents()) {
      detail::host->set_contents(call_, output, reinterpret_cast<const TenonDim*>(elements.data()),
                                 static_cast<int64_t>(elements.size()));
    }
  }

  /// What is known of a subgraph's input. `contents` is optional.
  struct SubgraphInput {
    DType dtype;
    PartialShape shape;
    const void* contents = nullptr;
  };

  /// What is known of one of this call's inputs, to pass it on to a subgraph.
  [[nodiscard]] SubgraphInput forward(int index) const {
    return {.dtype = input_dtype(index),
            .shape = partial_input(index),
            .contents = has_contents(index) ? call_->contents[index] : nullptr};
  }

  /// The shapes of a graph's outputs. A conflict in it fails the call if the graph `surely_runs`,
  /// and otherwise gives nothing.
  std::optional<std::vector<PartialShape>> infer(Subgraph graph,
                                                 std::span<const SubgraphInput> inputs,
                                                 bool surely_runs);

 private:
  static constexpr auto kUnknownElements = [] {
    std::array<Dim, TENON_MAX_TRACKED_ELEMENTS> elements{};
    elements.fill(Dim::unknown());
    return elements;
  }();

  static void write(const Shape& shape, TenonTensor& tensor) {
    tensor.rank = static_cast<int32_t>(shape.rank());
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      tensor.shape[axis] = shape[axis].raw();
    }
  }

  // Recorded before it is thrown, so that catching it changes nothing.
  [[noreturn, gnu::cold, gnu::noinline]] void conflict(const std::string& message) {
    detail::throw_status(detail::host->fail(raw_context(), TENON_INVALID_INPUT, message.c_str()));
  }

  Dim broadcast(Dim left, Dim right, int64_t axis) {
    if (right.is(1) || left.raw() == right.raw()) {
      return left;
    }
    if (left.is(1)) {
      return right;
    }
    if (detail::both_known(left, right)) {
      return unify(left, right, "the shapes do not broadcast", axis);
    }
    return detail::symbolic(TENON_DIM_BROADCAST, left, right);
  }

  TenonShapeCall* call_;
};

inline std::optional<std::vector<PartialShape>> ShapeContext::infer(
    Subgraph graph, std::span<const SubgraphInput> inputs, bool surely_runs) {
  const size_t total = inputs.size() + graph.output_count();
  std::vector<std::array<TenonDim, kMaxRank>> dims(total);
  std::vector<TenonTensor> tensors(total);
  std::vector<TenonTensor*> pointers(total);
  for (size_t index = 0; index < total; ++index) {
    tensors[index].struct_size = sizeof(TenonTensor);
    tensors[index].rank = TENON_RANK_UNKNOWN;
    tensors[index].shape = dims[index].data();
    pointers[index] = &tensors[index];
  }

  std::vector<const void*> contents;
  for (const SubgraphInput& input : inputs) {
    TenonTensor& tensor = tensors[contents.size()];
    tensor.dtype = static_cast<TenonDType>(input.dtype);
    if (input.shape) {
      write(*input.shape, tensor);
    }
    contents.push_back(input.contents);
  }

  const TenonOperands operands{.struct_size = sizeof(TenonOperands),
                               .attribute_count = 0,
                               .input_count = static_cast<int32_t>(inputs.size()),
                               .output_count = graph.output_count(),
                               .attributes = nullptr,
                               .inputs = pointers.data(),
                               .outputs = pointers.data() + inputs.size()};
  const TenonStatus status = detail::host->infer_graph_shapes(call_, graph.raw(), &operands,
                                                              contents.data(), surely_runs ? 1 : 0);
  if (status == TENON_DECLINED) {
    return std::nullopt;
  }
  detail::check(status);

  std::vector<PartialShape> outputs;
  for (const TenonTensor& tensor : std::span(tensors).subspan(inputs.size())) {
    const bool ranked = tensor.rank != TENON_RANK_UNKNOWN;
    outputs.push_back(ranked ? PartialShape(Shape::of(tensor)) : std::nullopt);
  }
  return outputs;
}

/// A shape hook: output 0 has the shape that the inputs broadcast to.
inline void broadcast_inputs(ShapeContext& ctx) {
  Shape shape = ctx.input(0);
  for (int input = 1; input < ctx.input_count(); ++input) {
    if (ctx.has_input(input)) {
      shape = ctx.broadcast(shape, ctx.input(input));
    }
  }
  ctx.set_output(0, shape);
}

/// A shape hook: output 0 has the shape of input 0.
inline void same_shape(ShapeContext& ctx) { ctx.set_output(0, ctx.input(0)); }

}  // namespace tenon::sdk
