#include <algorithm>
#include <optional>

#include "operands.hpp"
#include "packed_bits.hpp"

namespace tenon::quant {
namespace {

enum BlockTakeInput { kTable, kIndices, kTableScales, kTableZeros };

/// The shape of the values that the table holds.
Shape unpacked_shape(const Attributes& call, const Shape& table) {
  require(table.rank() > 0, "'table' must have at least one axis, but is a scalar");
  return table.with_size(-1, table.at(-1) * (8 / bits_of(call)));
}

int middle_of(const Attributes& call) {
  return call.attr<bool>("is_signed") ? 0 : 1 << (bits_of(call) - 1);
}

void block_take_shape(ShapeContext& ctx) {
  const Shape values = unpacked_shape(ctx, ctx.input(kTable));
  const auto block_axis = ctx.attr<int64_t>("block_axis");
  const Dim count = ceil_divide(values.at(block_axis), ctx.attr<int64_t>("block_size"));
  const Shape blocks = values.with_size(block_axis, count);
  ctx.unify_input(kTableScales, blocks, "'scales' must have one element for each block");
  if (ctx.has_input(kTableZeros)) {
    ctx.unify_input(kTableZeros, blocks, "'zero_points' must have one element for each block");
  }

  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), values.rank());
  Shape taken = values.slice(0, axis);
  taken.append(ctx.input(kIndices));
  taken.append(values.slice(axis + 1, values.rank()));
  ctx.set_output(0, taken);
}

void block_take_dtype(DTypeContext& ctx) {
  ctx.convert_input(kIndices, DType::int64);
  ctx.set_outputs(ctx.input(kTableScales));
}

void block_take_decomposition(DecomposeContext& ctx) {
  const Value values =
      ctx.call("unpack_bits", {ctx.input(kTable)},
               {{"bits", bits_of(ctx)}, {"is_signed", ctx.attr<bool>("is_signed")}});
  const auto spread = [&](int input) {
    return ctx.call("spread_blocks", {as_dtype(ctx.input(input), DType::float32), values},
                    {{"axis", ctx.attr<int64_t>("block_axis")},
                     {"block_size", ctx.attr<int64_t>("block_size")}});
  };
  const Value zeros =
      ctx.input(kTableZeros) ? spread(kTableZeros) : ctx.scalar(middle_of(ctx), DType::float32);
  const Value table = (as_dtype(values, DType::float32) - zeros) * spread(kTableScales);

  // Indices out of range lead to a slice of zeros after the last.
  const int64_t rank = table.rank();
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), rank);
  const Value padded =
      ctx.call("pad", {table, ctx.sizes(Shape::filled(2 * rank, 0).with_size(rank + axis, 1))});
  const Value size = in_shape(ctx.sizes({table.shape()[axis]}), {});
  const Value indices = ctx.call("clip", {ctx.input(kIndices), -size - 1, size});
  const Value is_negative = ctx.call("less", {indices, ctx.scalar(0, DType::int64)});
  const Value places = ctx.call("where", {is_negative, indices + size, indices});
  ctx.set_output(
      0, as_dtype(ctx.call("take", {padded, places}, {{"axis", axis}}), ctx.output().dtype()));
}

/// Dequantises runs of a table's values, which are numbered in row-major order.
class TableReader {
 public:
  TableReader(const KernelContext& ctx, const TensorView& values)
      : bytes_(ctx.input(kTable).data<uint8_t>()),
        scales_(ctx.input(kTableScales)),
        bits_(bits_of(ctx)),
        is_signed_(ctx.attr<bool>("is_signed")),
        middle_(middle_of(ctx)),
        block_size_(ctx.attr<int64_t>("block_size")) {
    const int64_t axis = normalize_axis(ctx.attr<int64_t>("block_axis"), values.rank());
    length_ = values.size(axis);
    block_count_ = scales_.size(axis);
    inner_ = values.count(axis + 1, values.rank());
    if (ctx.has_input(kTableZeros)) {
      zeros_ = ctx.input(kTableZeros);
    }
  }

  template <typename T>
  void read(int64_t first, int64_t count, T* target) const {
    for (const int64_t end = first + count; first < end;) {
      const int64_t place = first / inner_ % length_;
      const int64_t outer = first / inner_ / length_;
      const int64_t block =
          (((outer * block_count_) + (place / block_size_)) * inner_) + (first % inner_);
      const auto scale = static_cast<float>(scales_.data<T>()[block]);
      const int zero = zeros_ ? zeros_->item<int>(block) : middle_;

      const int64_t rest = std::min(block_size_ - (place % block_size_), length_ - place);
      for (const int64_t last = std::min(end, first + (inner_ == 1 ? rest : 1)); first < last;) {
        const int steps = packed_value(bytes_, first++, bits_, is_signed_) - zero;
        *target++ = to_element<T>(static_cast<float>(steps) * scale);
      }
    }
  }

 private:
  const uint8_t* bytes_;
  TensorView scales_;
  std::optional<TensorView> zeros_;
  int bits_;
  bool is_signed_;
  int middle_;
  int64_t block_size_;
  int64_t length_ = 0;
  int64_t block_count_ = 0;
  int64_t inner_ = 0;
};

void block_take_cpu(KernelContext& ctx) {
  const Extents sizes = unpacked_shape(ctx, Shape(ctx.input(kTable).shape())).extents();
  const Extents strides = dense_strides(sizes);
  const TensorView values(DType::uint8, sizes, strides, nullptr);
  const TableReader reader(ctx, values);

  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), values.rank());
  const int64_t size = sizes[axis];
  const int64_t width = strides[axis];
  const auto indices = ctx.input(kIndices).elements<int64_t>();
  const TensorView y = ctx.output(0);

  visit_dtype<kNarrowFloats>(y.dtype(), [&]<typename T>() {
    const auto take_slices = [&](int64_t begin, int64_t end) {
      for (int64_t slice = begin; slice < end; ++slice) {
        const int64_t index = indices[slice % std::ssize(indices)];
        const int64_t outer = slice / std::ssize(indices);
        T* target = y.data<T>() + (slice * width);
        if (index < -size || index >= size) {
          std::fill_n(target, width, to_element<T>(0));
        } else {
          reader.read(((outer * size) + (index < 0 ? index + size : index)) * width, width, target);
        }
      }
    };
    ctx.threads().parallel_for(y.count() / width, grain_for(width), take_slices);
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("block_take", block_take_shape, block_take_dtype)
      .doc(
          "Takes slices of a table that `unpack_bits` would unpack, and dequantises them by blocks "
          "of `block_axis`. Zero points default to the middle of the range, and an index out of "
          "range gives zeros.")
      .example("uint8([[169], [135]]), [1, 0], [[2.], [0.5]], block_size=2",
               "[[-0.5, 0.], [2., 4.]]")
      .input("table", DType::uint8)
      .input("indices", DType::int32 | DType::int64)
      .input("scales", kNarrowFloats)
      .input("zero_points", kBytes)
      .optional()
      .output("taken")
      .attr("axis", 0)
      .attr("block_axis", -1)
      .attr("block_size", 32)
      .range(1)
      .attr("bits", 4)
      .range(2, 8)
      .attr("is_signed", false)
      .decompose(block_take_decomposition)
      .kernel("cpu", block_take_cpu);
}

}  // namespace tenon::quant
