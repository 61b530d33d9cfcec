#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::indexing {
namespace {

using namespace sdk;

void nonzero_shape(ShapeContext& ctx) {
  if (!ctx.has_rank(0)) {
    ctx.set_output(0, {Dim::unknown(), ctx.data_dependent_size()});
    return;
  }

  const Shape x = ctx.input(0);
  ctx.set_output(0, {x.rank(), x.count().is(0) ? Dim(0) : ctx.data_dependent_size(x.count())});
}

void nonzero_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

/// Writes the coordinates of the nonzero elements from `begin` up to `end`, from `column` on.
template <typename IsNonzero>
void write_coordinates(Ints shape, int64_t begin, int64_t end, const IsNonzero& is_nonzero,
                       const TensorView& coordinates, int64_t column) {
  Extents place(shape);
  for (int64_t axis = place.size() - 1, rest = begin; axis >= 0; --axis) {
    place[axis] = rest % shape[axis];
    rest /= shape[axis];
  }

  const int64_t count = coordinates.size(1);
  for (int64_t position = begin; position < end; ++position) {
    if (is_nonzero(position)) {
      for (int64_t axis = 0; axis < place.size(); ++axis) {
        coordinates.data<int64_t>()[(axis * count) + column] = place[axis];
      }
      ++column;
    }
    for (int64_t axis = place.size() - 1; axis >= 0 && ++place[axis] == shape[axis]; --axis) {
      place[axis] = 0;
    }
  }
}

/// Counts each block first, so that all of them know where to write.
template <typename Bits>
void find_nonzero(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const int64_t total = x.count();
  const int64_t blocks = (total + kParallelGrain - 1) / kParallelGrain;
  const auto end_of = [total](int64_t block) {
    return std::min((block + 1) * kParallelGrain, total);
  };

  // A float is 0 whatever its sign.
  const Bits mask = std::numeric_limits<Bits>::max() >> (kFloats.contains(x.dtype()) ? 1 : 0);
  const auto is_nonzero = [mask, elements = x.data<Bits>()](int64_t position) {
    return (elements[position] & mask) != 0;
  };

  std::vector<int64_t> columns(blocks + 1);
  ctx.threads().parallel_for(blocks, 1, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      int64_t count = 0;
      for (int64_t position = block * kParallelGrain; position < end_of(block); ++position) {
        count += is_nonzero(position) ? 1 : 0;
      }
      columns[block + 1] = count;
    }
  });
  std::partial_sum(columns.begin(), columns.end(), columns.begin());

  const TensorView coordinates = ctx.allocate_output(0, std::array{x.rank(), columns.back()});
  ctx.threads().parallel_for(blocks, 1, [&](int64_t begin, int64_t end) {
    write_coordinates(x.shape(), begin * kParallelGrain, end_of(end - 1), is_nonzero, coordinates,
                      columns[begin]);
  });
}

void nonzero_cpu(KernelContext& ctx) {
  visit_dtype<kUnsigned>(storage_dtype(ctx.input_dtype(0)),
                         [&]<typename Bits>() { find_nonzero<Bits>(ctx); });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("nonzero", nonzero_shape, nonzero_dtype)
      .doc("Lists the coordinates of the nonzero elements in order, with one row for each axis.")
      .example("[[0., 7.], [8., 9.]]", "[[0, 1, 1], [1, 0, 1]]")
      .input("x")
      .output("coordinates")
      .data_dependent()
      .kernel("cpu", nonzero_cpu);
}

}  // namespace tenon::indexing
