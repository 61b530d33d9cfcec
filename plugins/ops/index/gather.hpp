#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::indexing {

using namespace sdk;

/// Which parts of `x` an operator picks. The output's leading axes count the picks; the rest are
/// those of a part, which are the last of `x`.
struct Picks {
  /// The axes of `x` that the indices choose a place on.
  int64_t first_indexed_axis = 0;
  int64_t indexed_axis_count = 1;

  /// How many places they choose.
  int64_t place_count = 0;

  /// For each leading axis of the output, how far a step along it moves in `x` and in the places.
  Extents x_strides = {};
  Extents place_strides = {};
};

/// Copies the picked parts to the output. The workspace holds an offset for each place.
void copy_picks(const KernelContext& ctx, const Picks& picks);

/// The kernel of an operator with the inputs `x` and `indices`, both of any strides.
template <Picks (*kDescribe)(const TensorContext&)>
class GatherKernel {
 public:
  explicit GatherKernel(PrepareContext& ctx) : picks_(kDescribe(ctx)) {
    ctx.request_workspace(picks_.place_count * element_bytes(DType::int64));
  }

  void run(KernelContext& ctx) const { copy_picks(ctx, picks_); }

 private:
  Picks picks_;
};

}  // namespace tenon::indexing
