// Between a tensor and its parts along an axis, whose elements a sequence holds one part after
// another.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format::parts {
namespace {

using namespace sdk;

int64_t axis_in(const Attributes& call, int64_t rank) {
  return normalize_axis(call.attr<int64_t>("axis"), rank);
}

/// States that input 1 lists lengths which add up to `size`, and returns how many it lists.
Dim check_lengths(ShapeContext& ctx, Dim size) {
  require(ctx.input(1).rank() == 1, "the lengths of parts must be a vector");
  Dim total = 0;
  for (const Dim length : ctx.integers(1)) {
    require(!surely_less(length, 0), "a length cannot be negative, but one is ", length);
    total = total + length;
  }
  ctx.unify(total, size, "the lengths must add up to the size of the axis");
  return ctx.input(1)[0];
}

void part_lengths_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const Dim size = x[axis_in(ctx, x.rank())];
  if (ctx.has_input(1) && ctx.input(1).rank() > 0) {
    ctx.set_output(0, {check_lengths(ctx, size)});
    return;
  }

  const Dim step = ctx.has_input(1) ? ctx.integers(1)[0] : Dim(1);
  require(!surely_less(step, 1), "the length of a part must be positive, not ", step);
  const Dim count = size.is(0) ? size : floor_divide(size - 1, step) + 1;
  ctx.set_output(0, {count});

  if (count.is_known() && count.value() > 0 && count.value() <= TENON_MAX_TRACKED_ELEMENTS) {
    std::vector<Dim> lengths(count.value(), step);
    lengths.back() = size - ((count - 1) * step);
    ctx.set_contents(0, lengths);
  }
}

void part_lengths_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

void part_lengths_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const bool is_listed = ctx.has_input(1) && ctx.input(1).rank() > 0;
  int64_t left = x.size(ctx.attr<int64_t>("axis"));
  for (int64_t index = 0; int64_t& length : ctx.output(0).elements<int64_t>()) {
    length =
        std::min(left, ctx.has_input(1) ? ctx.input(1).item<int64_t>(is_listed ? index++ : 0) : 1);
    left -= length;
  }
}

/// Calls `copy` for each run of bytes that is adjacent both in `whole` and among its parts'
/// elements, with the place in each and the size.
template <typename Copy>
void for_each_run(const TensorView& whole, int64_t axis, const std::vector<int64_t>& lengths,
                  const Copy& copy) {
  if (whole.count() == 0) {
    return;
  }

  const int64_t step = whole.count(axis + 1, whole.rank()) * element_bytes(whole.dtype());
  const int64_t rows = whole.count(0, axis);
  int64_t start = 0;
  int64_t packed = 0;
  for (const int64_t length : lengths) {
    for (int64_t row = 0; length > 0 && row < rows; ++row) {
      copy(((row * whole.size(axis)) + start) * step, packed, length * step);
      packed += length * step;
    }
    start += length;
  }
}

void pack_parts_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const int64_t axis = axis_in(ctx, x.rank());
  const bool drops_axis = ctx.attr<bool>("new_axis");
  ctx.set_output(0, {x.count()});
  ctx.set_output(1, {ctx.input(1).at(0), x.rank() - (drops_axis ? 1 : 0)});

  check_lengths(ctx, x[axis]);
  for (const Dim length : drops_axis ? ctx.integers(1) : Dims()) {
    ctx.unify(length, 1, "parts that lose their axis must have the length 1");
  }
}

void pack_parts_dtype(DTypeContext& ctx) {
  ctx.set_output(0, ctx.input(0));
  ctx.set_output(1, DType::int64);
}

void pack_parts_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const int64_t axis = axis_in(ctx, x.rank());
  const auto listed = ctx.input(1).elements<int64_t>();
  const std::vector<int64_t> lengths(listed.begin(), listed.end());
  for_each_run(x, axis, lengths, [&](int64_t in_whole, int64_t in_parts, int64_t bytes) {
    std::copy_n(x.data<std::byte>() + in_whole, bytes, ctx.output(0).data<std::byte>() + in_parts);
  });

  auto* next = ctx.output(1).data<int64_t>();
  for (const int64_t length : lengths) {
    next = std::ranges::copy(x.shape().first(axis), next).out;
    if (!ctx.attr<bool>("new_axis")) {
      *next++ = length;
    }
    next = std::ranges::copy(x.shape().subspan(axis + 1), next).out;
  }
}

void join_parts_shape(ShapeContext& ctx) {
  const Shape shapes = ctx.input(1);
  require(shapes.rank() == 2 && !surely_less(kMaxRank - 1, shapes[1]),
          "'shapes' must have a row for each part, and a column for each axis");
  require(!surely_less(shapes[0], 1), "an empty sequence cannot be joined");

  // Until it has an item, a sequence has no rank.
  const int64_t count = shapes[0].value();
  const int64_t rank = shapes[1].value();
  const bool is_new = ctx.attr<bool>("new_axis");
  const int64_t axis = axis_in(ctx, is_new ? rank + 1 : rank);

  Shape joined;
  for (int64_t index = 0; index < count; ++index) {
    const Shape given(ctx.integers(1).subspan(index * rank, rank));
    const Shape part = is_new ? given.with_axis(axis, 1) : given;
    if (index == 0) {
      joined = part.with_size(axis, 0);
    }
    for (int64_t place = 0; place < part.rank(); ++place) {
      require(!surely_less(part[place], 0), "a size cannot be negative");
      joined[place] = place == axis ? joined[place] + part[place]
                                    : ctx.unify(joined[place], part[place],
                                                "the items may differ only along the axis", place);
    }
  }
  ctx.unify_input(0, {joined.count()}, "'elements' must be those of all the parts");
  ctx.set_output(0, joined);
}

void join_parts_cpu(KernelContext& ctx) {
  const TensorView joined = ctx.output(0);
  const TensorView shapes = ctx.input(1);
  const int64_t axis = axis_in(ctx, joined.rank());
  std::vector<int64_t> lengths(shapes.size(0), 1);
  for (int64_t index = 0; !ctx.attr<bool>("new_axis") && index < shapes.size(0); ++index) {
    lengths[index] = shapes.data<int64_t>()[(index * shapes.size(1)) + axis];
  }

  const auto* elements = ctx.input(0).data<std::byte>();
  for_each_run(joined, axis, lengths, [&](int64_t in_whole, int64_t in_parts, int64_t bytes) {
    std::copy_n(elements + in_parts, bytes, joined.data<std::byte>() + in_whole);
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.part_lengths", part_lengths_shape, part_lengths_dtype)
      .doc(
          "Gives the lengths of an axis's parts: those listed, or else one length, by default 1, "
          "as often as it fits, and then the rest.")
      .example("[1., 2., 3., 4., 5.], 2", "[2, 2, 1]")
      .shape_input("x")
      .contents_input("split", DType::int32 | DType::int64)
      .optional()
      .output("lengths")
      .attr("axis", 0)
      .on_host()
      .kernel("cpu", part_lengths_cpu);

  plugin.op("onnx.pack_parts", pack_parts_shape, pack_parts_dtype)
      .doc("Cuts a tensor along an axis, and gives the parts' elements in turn and their shapes.")
      .example("[[1., 2., 3.], [4., 5., 6.]], [1, 2], axis=1",
               "[1., 4., 2., 3., 5., 6.], [[2, 1], [2, 2]]")
      .input("x")
      .contents_input("lengths", DType::int64)
      .output("elements")
      .output("shapes")
      .attr("axis", 0)
      .attr("new_axis", false)
      .on_host()
      .kernel("cpu", pack_parts_cpu);

  plugin.op("onnx.join_parts", join_parts_shape, same_dtype)
      .doc("Undoes `onnx.pack_parts`: joins parts along an axis that they have, or a new one.")
      .example("[1., 4., 2., 3., 5., 6.], [[2, 1], [2, 2]], axis=1", "[[1., 2., 3.], [4., 5., 6.]]")
      .input("elements")
      .contents_input("shapes", DType::int64)
      .output("joined")
      .attr("axis", 0)
      .attr("new_axis", false)
      .on_host()
      .kernel("cpu", join_parts_cpu);
}

}  // namespace tenon::onnx_format::parts
