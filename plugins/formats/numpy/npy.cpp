#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/format.hpp>

#include "npy/elements.hpp"
#include "npy/header.hpp"

namespace tenon::numpy {
namespace {

/// What numpy.savez calls an array that has no name.
constexpr const char* kUnnamed = "arr_0";

void read_npy(ReadContext& ctx) {
  const Stream source = ctx.source();
  uint64_t offset = 0;
  const ReadNext read = [&](void* buffer, uint64_t bytes) {
    source.read(offset, buffer, bytes);
    offset += bytes;
  };

  const Header header = read_header(read, source.length());
  const Port port = port_of(kUnnamed, header);
  ctx.add_output(port, is_verbatim(header) ? ctx.stored_constant(port, source, header.data_offset)
                                           : read_elements(ctx, port, header, read));
}

void write_npy(WriteContext& ctx) {
  require(ctx.count() == 1, "a .npy file holds one tensor, but there are ", ctx.count(),
          ": write a .npz file");

  const TensorView tensor = ctx.tensor(0);
  const std::string header = header_of(tensor);
  ctx.sink().append(header.data(), header.size());
  if (tensor.count() > 0) {
    ctx.sink().append(tensor.data(), tensor.bytes());
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  add_format(plugin, {.name = "npy",
                      .extensions = ".npy",
                      .probe = [](std::string_view head) { return head.starts_with(kMagic); },
                      .read_tensors = read_npy,
                      .write_tensors = write_npy});
}

}  // namespace tenon::numpy
