#pragma once

#include <cstdint>

namespace tenon::test {

/// What stands in for cuDNN and cuBLASLt in this program. Each has one method for any problem, and
/// counts its calls instead of computing.
struct LibraryCalls {
  int64_t convolutions = 0;
  int64_t products = 0;

  /// How often cuDNN was told of a ReLU.
  int64_t cudnn_relus = 0;
};

LibraryCalls& library_calls();

}  // namespace tenon::test
