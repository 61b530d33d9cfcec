#include <algorithm>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::mxnet {
namespace {

using namespace sdk;

constexpr const char* kKeepsCount = "the shape must keep the number of elements";

/// One size of the result: `factor` times the input's sizes on `axes`, divided by `divisor`.
struct SizeRule {
  std::vector<int64_t> axes = {};
  int64_t factor = 1;
  int64_t divisor = 1;
};

/// Walks the codes with a cursor on the input's axes.
class ReshapeRules {
 public:
  ReshapeRules(const Attributes& call, int64_t rank)
      : codes_(call.attr<Ints>("shape")), rank_(rank), is_reversed_(call.attr<bool>("reverse")) {
    if (is_reversed_) {
      std::ranges::reverse(codes_);
    }
    while (next_code_ < codes_.size()) {
      apply(take_code());
    }
    if (is_reversed_) {
      std::ranges::reverse(sizes);
      inferred = inferred < 0 ? inferred : std::ssize(sizes) - 1 - inferred;
    }

    // The inferred size takes the axes that nothing else has, so that a size of 0 cancels.
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (!taken_.contains(axis)) {
        rest.axes.push_back(axis);
      }
    }
    if (inferred >= 0) {
      sizes[inferred] = rest;
    }
  }

  std::vector<SizeRule> sizes;

  /// The place of the -1, or -1.
  int64_t inferred = -1;

  /// What is left of the input for a -1, and must be 1 without one.
  SizeRule rest;

  /// The axes that are split into two given numbers, each with their product.
  std::vector<std::pair<int64_t, int64_t>> splits;

 private:
  int64_t take_code() {
    require(next_code_ < codes_.size(), "-4 needs two numbers after it");
    return codes_[next_code_++];
  }

  int64_t take_axis() {
    require(cursor_ < rank_, "'shape' reads more axes than the input's ", rank_);
    const int64_t axis = is_reversed_ ? rank_ - 1 - cursor_ : cursor_;
    ++cursor_;
    return taken_.insert(axis, rank_);
  }

  void split(int64_t axis, int64_t first, int64_t second) {
    require(
        std::max(first, second) > 0 && first != 0 && second != 0 && std::min(first, second) >= -1,
        "-4 needs two positive numbers, or one and -1");
    sizes.push_back(first < 0 ? SizeRule{.axes = {axis}, .divisor = second}
                              : SizeRule{.factor = first});
    sizes.push_back(second < 0 ? SizeRule{.axes = {axis}, .divisor = first}
                               : SizeRule{.factor = second});
    if (first > 0 && second > 0) {
      splits.emplace_back(axis, (Dim(first) * second).value());
    }
  }

  void apply(int64_t code) {
    if (code > 0) {
      sizes.push_back({.factor = code});
      rest.divisor = (Dim(rest.divisor) * code).value();
      ++cursor_;
    } else if (code == -1) {
      require(inferred < 0, "'shape' may hold only one -1");
      inferred = std::ssize(sizes);
      sizes.emplace_back();
      ++cursor_;
    } else if (code == -2) {
      while (cursor_ < rank_) {
        sizes.push_back({.axes = {take_axis()}});
      }
    } else if (code == -4) {
      const int64_t axis = take_axis();
      const int64_t first = take_code();
      split(axis, first, take_code());
    } else {
      sizes.push_back({.axes = {take_axis()}});
      if (code == -3) {
        sizes.back().axes.push_back(take_axis());
      }
    }
  }

  Extents codes_;
  int64_t rank_;
  bool is_reversed_;
  int64_t next_code_ = 0;
  int64_t cursor_ = 0;
  AxisSet taken_;
};

Dim size_by(const SizeRule& rule, const Shape& x) {
  Dim whole = rule.factor;
  for (const int64_t axis : rule.axes) {
    whole = whole * x[axis];
  }
  require(!whole.is_known() || whole.value() % rule.divisor == 0, kKeepsCount, "\n", whole,
          " is no multiple of ", rule.divisor);
  return floor_divide(whole, rule.divisor);
}

void reshape_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const ReshapeRules rules(ctx, x.rank());
  for (const auto& [axis, product] : rules.splits) {
    ctx.unify(x[axis], product, "-4 must split a size into its factors", axis);
  }

  Shape reshaped;
  for (const SizeRule& rule : rules.sizes) {
    reshaped.push_back(size_by(rule, x));
  }
  if (rules.inferred < 0) {
    ctx.unify(x.count(), reshaped.count(), kKeepsCount);
  }
  ctx.set_output(0, reshaped);
}

/// A size as a vector of one element, computed from the input's shape only if it must be.
Value size_value(const DecomposeContext& ctx, const SizeRule& rule, Dim size) {
  if (size.is_known()) {
    return ctx.integers(Extents{size.value()});
  }

  Value product;
  for (const int64_t axis : rule.axes) {
    const Value one = ctx.call("shape", {ctx.input(0)}, {{"start", axis}, {"stop", axis + 1}});
    product = product ? product * one : one;
  }
  return rule.divisor == 1
             ? product
             : ctx.call("floor_divide", {product, ctx.scalar(rule.divisor, DType::int64)});
}

void decompose_reshape(DecomposeContext& ctx) {
  const Shape reshaped = ctx.output().shape();
  Value shape;
  if (std::ranges::all_of(reshaped, &Dim::is_known)) {
    shape = ctx.integers(reshaped.extents());
  } else {
    const ReshapeRules rules(ctx, ctx.input(0).rank());
    Values sizes;
    for (const SizeRule& rule : rules.sizes) {
      sizes.push_back(size_value(ctx, rule, reshaped[std::ssize(sizes)]));
    }
    shape = ctx.call("concat", sizes);
  }
  ctx.set_output(0, ctx.call("reshape", {ctx.input(0), shape}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mxnet.reshape", reshape_shape, same_dtype)
      .doc(
          "Reshapes by codes: 0 copies a size, -1 infers one, -2 copies the rest, -3 merges two, "
          "and -4 splits one into the next two.")
      .example("[[[1., 2.]], [[3., 4.]]], shape=[-3, 0]", "[[1., 2.], [3., 4.]]")
      .input("x")
      .output("reshaped")
      .required_attr<Ints>("shape")
      .range(-4)
      .attr("reverse", false)
      .decompose(decompose_reshape);
}

}  // namespace tenon::mxnet
