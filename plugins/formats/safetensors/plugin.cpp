#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <tenon/format.hpp>

#include "header.hpp"

namespace tenon::safetensors {
namespace {

using namespace sdk;

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kLengthBytes = sizeof(uint64_t);

/// As in the format's own library.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

uint64_t header_length(std::string_view head) {
  uint64_t length = 0;
  std::memcpy(&length, head.data(), kLengthBytes);
  return length;
}

bool has_signature(std::string_view head) {
  return head.size() > kLengthBytes && head[kLengthBytes] == '{' &&
         header_length(head) <= kMaxHeaderBytes;
}

void read_tensors(ReadContext& ctx) {
  const Stream source = ctx.source();
  const uint64_t length = header_length(source.read(0, kLengthBytes));
  require(length <= kMaxHeaderBytes, "it is no safetensors file: its header would have ", length,
          " bytes, beyond the limit of ", kMaxHeaderBytes);

  const std::string header = source.read(kLengthBytes, length);
  const uint64_t data_start = kLengthBytes + length;
  for (const Entry& entry : parse_header(header, source.length() - data_start)) {
    if (entry.dtype == DType::unknown) {
      ctx.leave_out(entry.name,
                    {TENON_UNSUPPORTED, to_text("unsupported dtype ", entry.foreign_dtype,
                                                " of tensor ", in_quotes(entry.name))});
      continue;
    }

    const Port port{.name = entry.name, .dtype = entry.dtype, .shape = Shape(Ints(entry.shape))};
    ctx.add_output(port, ctx.stored_constant(port, source, data_start + entry.begin));
  }
}

void write_tensors(WriteContext& ctx) {
  // With the widest elements first, every tensor is aligned for a reader that maps the file.
  std::vector<int> order(ctx.count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int index) { return element_bytes(ctx.tensor(index).dtype()); });

  std::vector<Entry> entries;
  uint64_t offset = 0;
  for (const int index : order) {
    const TensorView tensor = ctx.tensor(index);
    entries.push_back({std::string(ctx.name(index)), tensor.dtype(), Extents(tensor.shape()),
                       offset, offset + tensor.bytes()});
    offset = entries.back().end;
  }

  const std::string header = format_header(entries);
  const uint64_t length = header.size();
  require(length <= kMaxHeaderBytes, "the header exceeds the limit of ", kMaxHeaderBytes, " bytes");
  ctx.sink().append(&length, kLengthBytes);
  ctx.sink().append(header.data(), length);
  for (const int index : order) {
    ctx.sink().append(ctx.tensor(index).data(), ctx.tensor(index).bytes());
  }
}

}  // namespace
}  // namespace tenon::safetensors

TENON_PLUGIN(safetensors, "1.0.0", plugin,
             TENON_PROVIDES_FORMATS("safetensors", ".safetensors") TENON_ON_DEMAND) {
  using namespace tenon::safetensors;
  add_format(plugin, {.name = "safetensors",
                      .extensions = ".safetensors",
                      .probe = has_signature,
                      .read_tensors = read_tensors,
                      .write_tensors = write_tensors});
}
