#include "npy/elements.hpp"

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace tenon::numpy {
namespace {

void read_transposed(const Header& header, const ReadNext& read, std::byte* target) {
  std::vector<std::byte> columns(header.data_bytes);
  read(columns.data(), columns.size());

  Extents reversed_shape = header.shape;
  std::ranges::reverse(reversed_shape);
  Extents column_strides = dense_strides(reversed_shape);
  std::ranges::reverse(column_strides);

  copy_tensor(TensorView(header.dtype, header.shape, column_strides, columns.data()),
              TensorView(header.dtype, header.shape, dense_strides(header.shape), target));
}

void swap_byte_order(std::span<std::byte> data, size_t width) {
  for (size_t offset = 0; offset < data.size(); offset += width) {
    std::ranges::reverse(data.subspan(offset, width));
  }
}

}  // namespace

Port port_of(const std::string& name, const Header& header) {
  return {.name = name, .dtype = header.dtype, .shape = Shape(std::span(header.shape))};
}

bool is_verbatim(const Header& header) {
  return !header.big_endian && !header.fortran_order && header.dtype != DType::boolean;
}

Value read_elements(const ImportBuilder& builder, const Port& port, const Header& header,
                    const ReadNext& read) {
  const auto [value, first] = builder.blank_constant(port);
  const std::span<std::byte> data(first, header.data_bytes);
  if (data.empty()) {
    return value;
  }

  if (header.fortran_order) {
    read_transposed(header, read, data.data());
  } else {
    read(data.data(), data.size());
  }

  if (header.big_endian) {
    swap_byte_order(data, element_bytes(header.dtype));
  }
  if (header.dtype == DType::boolean) {
    for (std::byte& flag : data) {
      flag = std::min(flag, std::byte{1});
    }
  }
  return value;
}

}  // namespace tenon::numpy
