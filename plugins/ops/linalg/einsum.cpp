#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <tenon/plugin.hpp>
#include <vector>

#include "einsum_equation.hpp"

namespace tenon::linalg {
namespace {

using namespace sdk;

void einsum_shape(ShapeContext& ctx) {
  std::vector<int64_t> ranks(ctx.input_count());
  for (int input = 0; input < ctx.input_count(); ++input) {
    ranks[input] = ctx.input(input).rank();
  }
  const EinsumEquation equation(ctx.attr<std::string_view>("equation"), ranks);

  std::map<char, Dim> sizes;
  for (int input = 0; input < ctx.input_count(); ++input) {
    const Shape shape = ctx.input(input);
    const std::string& labels = equation.inputs[input];
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      const auto first = static_cast<int64_t>(labels.find(labels[axis]));
      const Dim size =
          ctx.unify(shape[first], shape[axis], "a diagonal needs axes of one size", axis);
      Dim& common = sizes.try_emplace(labels[axis], 1).first->second;
      common = ctx.broadcast({common}, {size})[0];
    }
  }

  Shape result;
  for (const char label : equation.output) {
    result.push_back(sizes[label]);
  }
  ctx.set_output(0, result);
}

/// A tensor with a distinct label on each axis.
struct Term {
  Value value;
  std::string labels;
};

/// The labels that are among `others`, or else those that are not.
std::string filtered(std::string labels, const std::string& others, bool among) {
  std::erase_if(labels,
                [&](char label) { return (others.find(label) != std::string::npos) != among; });
  return labels;
}

/// Contracts the operands from left to right, each pair by one batched matmul.
class Contraction {
 public:
  explicit Contraction(DecomposeContext& ctx) : ctx_(ctx) {}

  /// Takes an operand's diagonals, and drops its axes of size 1, which may be broadcast.
  Term term_of(Value operand, const std::string& labels) {
    const Shape shape = operand.shape();
    std::string distinct;
    std::vector<int64_t> order;
    Shape groups;
    Shape steps;
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      if (labels.find(labels[axis]) != axis) {
        continue;
      }
      Dim count = 1;
      Dim step = 0;
      for (size_t same = axis; same != std::string::npos;
           same = labels.find(labels[axis], same + 1)) {
        order.push_back(static_cast<int64_t>(same));
        step = step + count;
        count = count * shape[axis];
      }
      if (surely_different(count, 1) || count.value() != 1) {
        distinct += labels[axis];
        sizes_[labels[axis]] = shape[axis];
        groups.push_back(count);
        steps.push_back(step);
      }
    }

    const Shape starts = Shape::filled(groups.rank(), 0);
    const Value grouped = reshape(transpose(operand, order), groups);
    return {ctx_.call("slice", {grouped, ctx_.sizes(starts), ctx_.sizes(groups), Value(),
                                ctx_.sizes(steps)}),
            distinct};
  }

  /// Sums over the labels that are not needed later.
  [[nodiscard]] Term reduced(const Term& term, const std::string& needed) const {
    const std::vector<int64_t> axes = axes_of(term, filtered(term.labels, needed, false));
    if (axes.empty()) {
      return term;
    }
    const Value sum = ctx_.call("sum", {term.value, ctx_.integers(axes)});
    return {ctx_.call("cast", {sum}, {{"dtype", term.value.dtype()}}),
            filtered(term.labels, needed, true)};
  }

  [[nodiscard]] Term multiplied(const Term& first, const Term& second,
                                const std::string& needed) const {
    const Term left = reduced(first, needed + second.labels);
    const Term right = reduced(second, needed + first.labels);
    const std::string shared = filtered(left.labels, right.labels, true);
    const std::string batch = filtered(shared, needed, true);
    const std::string inner = filtered(shared, needed, false);
    const std::string rows = filtered(left.labels, shared, false);
    const std::string columns = filtered(right.labels, shared, false);

    const Value product = ctx_.call("matmul", {as_matrices(left, batch, rows, inner),
                                               as_matrices(right, batch, inner, columns)});
    const std::string labels = batch + rows + columns;
    return {reshape(product, sizes_of(labels)), labels};
  }

  [[nodiscard]] Value arranged(const Term& term, const std::string& labels,
                               const Shape& shape) const {
    return reshape(transpose(term.value, axes_of(term, labels)), shape);
  }

 private:
  static std::vector<int64_t> axes_of(const Term& term, const std::string& labels) {
    std::vector<int64_t> axes;
    for (const char label : filtered(labels, term.labels, true)) {
      axes.push_back(static_cast<int64_t>(term.labels.find(label)));
    }
    return axes;
  }

  [[nodiscard]] Shape sizes_of(const std::string& labels) const {
    Shape sizes;
    for (const char label : labels) {
      sizes.push_back(sizes_.at(label));
    }
    return sizes;
  }

  [[nodiscard]] Value as_matrices(const Term& term, const std::string& batch,
                                  const std::string& rows, const std::string& columns) const {
    return arranged(term, batch + rows + columns,
                    {sizes_of(batch).count(), sizes_of(rows).count(), sizes_of(columns).count()});
  }

  [[nodiscard]] Value transpose(Value value, Ints axes) const {
    return std::ranges::is_sorted(axes) ? value : ctx_.call("transpose", {value}, {{"axes", axes}});
  }

  [[nodiscard]] Value reshape(Value value, const Shape& shape) const {
    return ctx_.call("reshape", {value, ctx_.sizes(shape)});
  }

  DecomposeContext& ctx_;
  std::map<char, Dim> sizes_;
};

/// Whether an operand or the result has every label, so that no step is a true matrix product.
bool is_one_pass(const EinsumEquation& equation) {
  const auto has_all = [&](const std::string& labels) {
    return std::ranges::all_of(equation.inputs, [&](const std::string& others) {
      return filtered(others, labels, false).empty();
    });
  };
  return has_all(equation.output) || std::ranges::any_of(equation.inputs, has_all);
}

void einsum_decompose(DecomposeContext& ctx) {
  compute_in_float32(ctx);
  if (ctx.has_results()) {
    return;
  }

  std::vector<int64_t> ranks;
  for (const Value operand : ctx.inputs()) {
    ranks.push_back(operand.rank());
  }
  const EinsumEquation equation(ctx.attr<std::string_view>("equation"), ranks);

  // A product of some of the operands may leave a range that the whole fits.
  const DType dtype = ctx.output().dtype();
  const bool widens = dtype == DType::float32 && ctx.input_count() > 2 && is_one_pass(equation);
  const auto operand = [&](int input) {
    return widens ? ctx.call("cast", {ctx.input(input)}, {{"dtype", DType::float64}})
                  : ctx.input(input);
  };

  Contraction contraction(ctx);
  Term total = contraction.term_of(operand(0), equation.inputs[0]);
  for (int input = 1; input < ctx.input_count(); ++input) {
    std::string needed = equation.output;
    for (int later = input + 1; later < ctx.input_count(); ++later) {
      needed += equation.inputs[later];
    }
    const Term next = contraction.term_of(operand(input), equation.inputs[input]);
    total = contraction.multiplied(total, next, needed);
  }
  const Value result = contraction.arranged(contraction.reduced(total, equation.output),
                                            equation.output, ctx.output().shape());
  ctx.set_output(0, widens ? ctx.call("cast", {result}, {{"dtype", dtype}}) : result);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("einsum", einsum_shape, promote_inputs)
      .doc("Sums products of the operands' elements, as an equation in Einstein's notation says.")
      .example("[[1., 2.], [3., 4.]], [[1., 10.]], equation='ii,...i->...'", "[41.]")
      .variadic_input("operands", kNumbers)
      .output("result")
      .required_attr<std::string_view>("equation")
      .decompose(einsum_decompose);
}

}  // namespace tenon::linalg
