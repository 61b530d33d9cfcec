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

std::string array_name(std::string member) {
  if (member.ends_with(kMemberSuffix)) {
    member.resize(member.size() - kMemberSuffix.size());
  }
  return member;
}

Port port_of(const std::string& name, const Header& header) {
  return {.name = name, .dtype = header.dtype, .shape = Shape(std::span(header.shape))};
}

bool is_verbatim(const Header& header) { return !header.big_endian && !header.fortran_order; }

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

Value read_member(const ImportBuilder& builder, const Archive& archive, int64_t index,
                  const std::string& name) {
  const auto named = [&](const Failure& failure) {
    return to_text("'", array_name(archive.name_of(index)), "': ", failure.what());
  };

  try {
    const Archive::Member member = archive.open(index);
    const ReadNext read = [&](void* into, uint64_t bytes) { archive.read(member, into, bytes); };
    const Header header = read_header(read, member.length);
    const Value value = read_elements(builder, port_of(name, header), header, read);
    archive.verify(member);
    return value;
  } catch (const NotATensor& failure) {
    throw NotATensor(failure.status(), named(failure));
  } catch (const Failure& failure) {
    throw Failure(failure.status(), named(failure));
  }
}

}  // namespace tenon::numpy
