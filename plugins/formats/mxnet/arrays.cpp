#include "arrays.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace tenon::mxnet {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kListSignature = "\x12\x01\0\0\0\0\0\0"sv;
constexpr std::string_view kZipSignature = "PK\3\4";

/// A few bytes can describe any number of zeros, so a sparse array's size has a limit of its own.
constexpr int64_t kMostDensifiedBytes = int64_t{16} << 30;

void scatter_rows(const SparseParts& parts, int64_t row_count, int64_t row_bytes,
                  std::byte* dense) {
  require(parts.values.bytes() == (Dim(parts.rows.count()) * row_bytes).value(),
          "a sparse array does not have one row of values for each index");
  for (int64_t stored = 0; row_bytes > 0 && stored < parts.rows.count(); ++stored) {
    const auto row = parts.rows.item<int64_t>(stored);
    require(row >= 0 && row < row_count, "a sparse array of ", row_count, " rows names row ", row);
    std::memcpy(dense + (row * row_bytes), parts.values.data() + (stored * row_bytes), row_bytes);
  }
}

void scatter_entries(const SparseParts& parts, const Extents& shape, std::byte* dense) {
  const int64_t count = parts.values.count();
  require(shape.size() == 2 && parts.columns->count() == count &&
              (count == 0 || parts.rows.count() == shape[0] + 1),
          "a CSR array needs two axes, a column for each value, and a start for each row");

  const int64_t unit = element_bytes(parts.values.dtype());
  for (int64_t row = 0; count > 0 && row < shape[0]; ++row) {
    const auto first = parts.rows.item<int64_t>(row);
    const auto last = parts.rows.item<int64_t>(row + 1);
    require(0 <= first && first <= last && last <= count, "row ", row,
            " of a CSR array lies outside its values");
    for (int64_t entry = first; entry < last; ++entry) {
      const auto column = parts.columns->item<int64_t>(entry);
      require(column >= 0 && column < shape[1], "a sparse array of ", shape[1],
              " columns names column ", column);
      std::memcpy(dense + (((row * shape[1]) + column) * unit),
                  parts.values.data() + (entry * unit), unit);
    }
  }
}

}  // namespace

bool looks_like_arrays(std::string_view head) {
  return head.starts_with(kListSignature) || head.starts_with(kZipSignature);
}

std::vector<StoredArray> list_arrays(const ReadContext& ctx, Stream file) {
  const std::string head = file.read(0, std::min<uint64_t>(kListSignature.size(), file.length()));
  require(looks_like_arrays(head), "it is not a file of MXNet's arrays");
  return head == kListSignature ? list_records(ctx, file) : list_members(ctx, file);
}

DType dtype_of_code(int64_t code) {
  constexpr std::array kByCode = {DType::float32, DType::float64, DType::float16, DType::uint8,
                                  DType::int32,   DType::int8,    DType::int64,   DType::boolean,
                                  DType::int16,   DType::uint16,  DType::uint32,  DType::uint64,
                                  DType::bfloat16};
  require(code >= 0 && code < std::ssize(kByCode), code, " is the code of no dtype");
  return kByCode[code];
}

Value add_densified(const ImportBuilder& builder, const Port& port, const SparseParts& parts) {
  const Extents shape = port.shape->extents();
  require(!shape.empty() && std::ranges::min(shape) >= 0, "a sparse array has the shape ",
          *port.shape);
  require(kIntegers.contains(parts.rows.dtype()) &&
              (!parts.columns || kIntegers.contains(parts.columns->dtype())),
          "the indices of a sparse array are not integers");
  const int64_t bytes = (port.shape->count() * element_bytes(port.dtype)).value();
  require(bytes <= kMostDensifiedBytes, "the sparse array '", port.name, "' would take ", bytes,
          " bytes, beyond the limit of ", kMostDensifiedBytes);

  const auto [value, dense] = builder.blank_constant(port);
  std::fill_n(dense, bytes, std::byte{0});
  if (parts.columns) {
    scatter_entries(parts, shape, dense);
  } else {
    scatter_rows(parts, shape[0], shape[0] == 0 ? 0 : bytes / shape[0], dense);
  }
  if (port.dtype == DType::boolean) {
    std::replace_if(
        dense, dense + bytes, [](std::byte flag) { return flag != std::byte{0}; }, std::byte{1});
  }
  return value;
}

}  // namespace tenon::mxnet
