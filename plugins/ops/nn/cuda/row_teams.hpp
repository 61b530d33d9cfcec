#pragma once

#include <cstdint>
#include <initializer_list>
#include <tenon/plugin.hpp>

#include "cuda/gpu.hpp"

namespace tenon::nn {

/// As Rows in rows.cuh: `count` rows of `length` elements that are `inner` apart.
struct Rows {
  int64_t count;
  int64_t length;
  int64_t inner = 1;
};

/// How the kernels of rows.cuh share rows out among threads.
struct RowTeams {
  /// Elements per load.
  int64_t width;

  /// Loads that a thread keeps in registers, or 0 if the rows are too long for that.
  int64_t kept;

  cuda::Grid grid;
};

/// `addresses` are those of all the kernel's tensors.
RowTeams form_teams(const Rows& rows, sdk::DType dtype,
                    std::initializer_list<const void*> addresses);

}  // namespace tenon::nn
