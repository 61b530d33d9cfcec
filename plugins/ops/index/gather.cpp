#include "gather.hpp"

#include <algorithm>
#include <cstddef>
#include <selection/copy_bytes.hpp>

#include "indices.hpp"

namespace tenon::indexing {
namespace {

/// Calls `copy(from, to)` for each part, with its offsets in `x` and in the output.
template <typename Copy>
void for_each_part(const KernelContext& ctx, const Picks& picks, int64_t part_count, Copy copy) {
  const int64_t* places = ctx.workspace<int64_t>();
  const StridedLoop loop(ctx.output(0).shape().first(picks.x_strides.size()),
                         {picks.x_strides, picks.place_strides});
  const int64_t x_step = loop.row_stride(0);
  const int64_t place_step = loop.row_stride(1);

  ctx.threads().parallel_for(loop.count(), grain_for(part_count), [&](int64_t begin, int64_t end) {
    int64_t next = begin;
    loop.for_each_row(begin, end, [&](const StridedLoop::Offsets& row, int64_t length) {
      // Locals, which the compiler knows that no copy overwrites.
      const Copy local_copy = copy;
      const int64_t* place = places + row[1];
      const int64_t from = row[0];
      const int64_t to = next;
      for (int64_t column = 0; column < length; ++column) {
        local_copy(from + (column * x_step) + place[column * place_step],
                   (to + column) * part_count);
      }
      next += length;
    });
  });
}

}  // namespace

void copy_picks(const KernelContext& ctx, const Picks& picks) {
  const TensorView x = ctx.input(0);
  const TensorView picked = ctx.output(0);

  auto* places = ctx.workspace<int64_t>();
  if (picks.indexed_axis_count == 0) {
    std::fill_n(places, picks.place_count, 0);
  } else {
    resolve_indices(
        ctx.input(1), x.shape().subspan(picks.first_indexed_axis, picks.indexed_axis_count),
        x.strides().subspan(picks.first_indexed_axis, picks.indexed_axis_count), places);
  }

  const int64_t part_rank = picked.rank() - picks.x_strides.size();
  const Ints part_shape = x.shape().last(part_rank);
  const Ints part_strides = x.strides().last(part_rank);
  const int64_t part_count = product(part_shape);
  const int64_t bytes = element_bytes(x.dtype());
  std::byte* source = x.data();
  std::byte* target = picked.data();

  if (is_dense(part_shape, part_strides) && part_count < 2 * kParallelGrain) {
    for_each_part(ctx, picks, part_count, [=](int64_t from, int64_t to) {
      selection::copy_bytes(target + (to * bytes), source + (from * bytes), part_count * bytes);
    });
    return;
  }

  for_each_part(ctx, picks, part_count, [&](int64_t from, int64_t to) {
    copy_tensor({x.dtype(), part_shape, part_strides, source + (from * bytes)},
                {x.dtype(), part_shape, picked.strides().last(part_rank), target + (to * bytes)},
                ctx.threads());
  });
}

}  // namespace tenon::indexing
