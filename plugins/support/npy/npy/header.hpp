/// The header of an array in NumPy's format.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tenon/format.hpp>

namespace tenon::numpy {

using namespace sdk;

inline constexpr std::string_view kMagic = "\x93NUMPY";

/// Fills a buffer with the next bytes of an array.
using ReadNext = std::function<void(void* buffer, uint64_t bytes)>;

struct Header {
  DType dtype = DType::unknown;
  bool big_endian = false;
  bool fortran_order = false;
  Extents shape;

  uint64_t data_offset = 0;
  uint64_t data_bytes = 0;
};

/// Reads the header of an array of `length` bytes, and checks that its elements fit in them.
Header read_header(const ReadNext& read, uint64_t length);

/// All that comes before the elements of a dense tensor.
std::string header_of(const TensorView& tensor);

}  // namespace tenon::numpy
