// Operators that turn ONNX's conventions into the lists of sizes or axes that Tenon's own operators
// take. Inference follows such a list symbol by symbol, and a plan folds it into a constant.

#include <algorithm>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

using List = std::vector<Dim>;

/// Makes a list from a call's attributes and input shapes, and from `given`, the elements of the
/// input that follows `x` if those are read.
using ListRule = List (*)(const OperandContext& call, Dims given);

Shape input_shape(const OperandContext& call, int index) {
  return Shape::of(call.raw_input(index));
}

List reshaped_sizes(const OperandContext& call, Dims given) {
  const auto holds = [&](int64_t number) {
    return std::ranges::any_of(given, [number](Dim size) { return size.is(number); });
  };

  List sizes(given.begin(), given.end());
  if (call.attr<bool>("allowzero")) {
    require(!(holds(0) && holds(-1)), "with allowzero, the shape may not hold both 0 and -1");
    return sizes;
  }

  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis].is(0)) {
      const Shape x = input_shape(call, 0);
      require(axis < x.rank(), "a 0 in the shape copies axis ", axis, ", but the rank is ",
              x.rank());
      sizes[axis] = x[axis];
    }
  }
  return sizes;
}

/// An axis that may count from the end, or be the place after the last.
int64_t boundary_axis(int64_t axis, int64_t rank) {
  return axis == rank ? axis : normalize_axis(axis, rank);
}

List flat_sizes(const OperandContext& call, Dims /*given*/) {
  const Shape x = input_shape(call, 0);
  const int64_t axis = boundary_axis(call.attr<int64_t>("axis"), x.rank());
  return {x.slice(0, axis).count(), x.slice(axis, x.rank()).count()};
}

List aligned_sizes(const OperandContext& call, Dims /*given*/) {
  const Shape x = input_shape(call, 0);
  if (x.empty()) {
    return {};
  }

  // A vector of one element serves a whole scalar or vector, whatever the axis.
  const int64_t rank = input_shape(call, 1).rank();
  if (x.rank() == 1 && rank <= 1 && !surely_different(x[0], 1)) {
    return List(rank, x[0]);
  }

  const int64_t axis = normalize_axis(call.attr<int64_t>("axis"), rank);
  require(x.rank() <= rank - axis, "a tensor of rank ", x.rank(), " does not fit at axis ", axis,
          " of one of rank ", rank);
  List sizes(x.begin(), x.end());
  sizes.resize(rank - axis, 1);
  return sizes;
}

List column_sizes(const OperandContext& call, Dims /*given*/) {
  const Shape x = input_shape(call, 0);
  return x.rank() == 1 && x[0].value() != 1 ? List{x[0], 1} : List(x.begin(), x.end());
}

List axes_or_rest(const OperandContext& call, Dims given) {
  List axes(given.begin(), given.end());
  if (axes.empty()) {
    const int64_t rank = input_shape(call, 0).rank();
    for (int64_t axis = boundary_axis(call.attr<int64_t>("first"), rank); axis < rank; ++axis) {
      axes.emplace_back(axis);
    }
  }
  return axes;
}

List split_sizes(const OperandContext& call, Dims /*given*/) {
  const Dim whole = input_shape(call, 0).at(call.attr<int64_t>("axis"));
  const auto count = call.attr<int64_t>("count");
  List sizes(count, ceil_divide(whole, count));
  sizes.back() = whole - (sizes.front() * (count - 1));
  require(!surely_less(sizes.back(), 0), "a size of ", whole, " cannot be cut into ", count,
          " parts of which only the last is shorter");
  return sizes;
}

List repeats(const OperandContext& call, Dims given) {
  const int64_t rank = input_shape(call, 0).rank();
  require(std::ssize(given) == rank, "'repeats' must have a number for each axis\nit has ",
          given.size(), ", and the rank is ", rank);
  return {given.begin(), given.end()};
}

/// Whether input 1 is a list whose elements the rule reads.
enum class Reads : uint8_t { shapes, list };

template <ListRule kRule, Reads kReads>
void list_shape(ShapeContext& ctx) {
  const bool has_list = kReads == Reads::list && ctx.has_input(1);
  require(!has_list || ctx.input(1).rank() == 1, "the list must have rank 1");

  const List list = kRule(ctx, has_list ? ctx.integers(1) : Dims());
  ctx.set_output(0, {std::ssize(list)});
  if (list.size() <= TENON_MAX_TRACKED_ELEMENTS) {
    ctx.set_contents(0, list);
  }
}

void list_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

template <ListRule kRule, Reads kReads>
void list_cpu(KernelContext& ctx) {
  const Shape given =
      kReads == Reads::list && ctx.has_input(1) ? Shape(Ints(ctx.integers(1))) : Shape();
  std::ranges::transform(kRule(ctx, given), ctx.output(0).data<int64_t>(), &Dim::raw);
}

template <ListRule kRule, Reads kReads = Reads::shapes>
OperatorBuilder& add_list_operator(Plugin& plugin, const char* name) {
  return plugin.op(name, list_shape<kRule, kReads>, list_dtype)
      .output("list")
      .shape_input("x")
      .on_host()
      .kernel("cpu", list_cpu<kRule, kReads>, {.strided = true});
}

}  // namespace

TENON_REGISTER(plugin) {
  add_list_operator<reshaped_sizes, Reads::list>(plugin, "onnx.reshaped_sizes")
      .doc("Replaces each 0 in a shape with the size that `x` has there, unless `allowzero`.")
      .example("[[1., 2., 3.], [4., 5., 6.]], [0, -1]", "[2, -1]")
      .contents_input("shape")
      .attr("allowzero", false);

  add_list_operator<flat_sizes>(plugin, "onnx.flat_sizes")
      .doc("Gives the shape of `x` as a matrix whose columns start at an axis.")
      .example("[[[1., 2., 3.], [4., 5., 6.]]]", "[1, 6]")
      .attr("axis", 1);

  add_list_operator<aligned_sizes>(plugin, "onnx.aligned_sizes")
      .doc(
          "Appends ones to the shape of `x`, so that it broadcasts against `other` from an axis "
          "on.")
      .example("[1., 2.], [[1., 2., 3.], [4., 5., 6.]], axis=0", "[2, 1]")
      .shape_input("other")
      .attr("axis", 1);

  add_list_operator<column_sizes>(plugin, "onnx.column_sizes")
      .doc("Gives the shape of a vector as a column, and that of any other tensor as it is.")
      .example("[1., 2.]", "[2, 1]");

  add_list_operator<axes_or_rest, Reads::list>(plugin, "onnx.axes_or_rest")
      .doc("Gives the listed axes or, if there are none, those of `x` from `first` on.")
      .example("[[[1., 2.]]], first=1", "[1, 2]")
      .contents_input("axes")
      .optional()
      .attr("first", 0);

  add_list_operator<repeats, Reads::list>(plugin, "onnx.repeats")
      .doc("Gives a list as it is, if it has one number for each axis of `x`.")
      .example("[[1., 2.]], [3, 1]", "[3, 1]")
      .contents_input("repeats");

  add_list_operator<split_sizes>(plugin, "onnx.split_sizes")
      .doc("Gives the sizes of `count` parts of an axis, of which the last may be shorter.")
      .example("[1., 2., 3., 4., 5.], count=2", "[3, 2]")
      .required_attr<int64_t>("count")
      .range(1, 1 << 24)
      .attr("axis", 0);
}

}  // namespace tenon::onnx_format
