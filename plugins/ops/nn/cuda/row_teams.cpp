#include "row_teams.hpp"

#include <algorithm>
#include <bit>

namespace tenon::nn {
namespace {

constexpr int64_t kKeptLoads = 4;
constexpr int64_t kLargestTeam = 1024;
constexpr int64_t kSharedBlockThreads = 128;

/// With this many rows across an inner axis, a thread for each fills the GPU, and neighbouring
/// threads read neighbouring elements.
constexpr int64_t kPlentyOfRows = int64_t{1} << 14;

int64_t team_size(const Rows& rows, int64_t loads) {
  if (rows.inner > 1 && rows.count >= kPlentyOfRows) {
    return 1;
  }

  const int64_t spread = std::min<int64_t>(loads, cuda::kWarpThreads);
  const int64_t wanted = std::clamp(cuda::ceil_divide(loads, kKeptLoads), spread, kLargestTeam);
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(wanted)));
}

}  // namespace

RowTeams form_teams(const Rows& rows, sdk::DType dtype,
                    std::initializer_list<const void*> addresses) {
  const int64_t widest = cuda::kVectorBytes / element_bytes(dtype);
  const bool aligned = std::ranges::all_of(
      addresses, [](const void* address) { return cuda::is_aligned(address, cuda::kVectorBytes); });
  const int64_t width = aligned && rows.inner == 1 && rows.length % widest == 0 ? widest : 1;

  const int64_t loads = rows.length / width;
  const int64_t team = team_size(rows, loads);
  const int64_t teams_per_block = team > cuda::kWarpThreads ? 1 : kSharedBlockThreads / team;
  const int64_t blocks = cuda::ceil_divide(rows.count, teams_per_block);
  if (blocks > INT32_MAX) {
    sdk::unsupported(rows.count, " rows are too many for one launch");
  }

  return {
      .width = width,
      .kept = loads <= team * kKeptLoads ? kKeptLoads : 0,
      .grid = {.blocks = cuda::block_count(blocks),
               .threads = {static_cast<unsigned>(team), static_cast<unsigned>(teams_per_block)}}};
}

}  // namespace tenon::nn
