#include "io/stored_tensor.hpp"

#include <span>
#include <tenon/sdk/threads.hpp>
#include <utility>

namespace tenon::detail {
namespace {

/// The system maps pages in groups of this size, so a smaller tensor takes less as a copy.
constexpr int64_t kFewestMappedBytes = int64_t{64} << 10;

bool try_mapping(const Stream& stream, uint64_t offset, TensorState& tensor) {
  std::shared_ptr<const std::byte> mapping = stream.mapping();
  if (mapping == nullptr || tensor.dtype == TENON_BOOL || bytes_of(tensor) < kFewestMappedBytes ||
      offset % element_bytes(dtype_of(tensor)) != 0) {
    return false;
  }

  tensor.data = const_cast<std::byte*>(mapping.get() + offset);
  tensor.ensure_extras().mapped_file = std::move(mapping);
  return true;
}

}  // namespace

void load_elements(Stream& stream, uint64_t offset, TensorState& tensor) {
  const int64_t bytes = bytes_of(tensor);
  stream.check_range(offset, bytes);
  if (try_mapping(stream, offset, tensor)) {
    return;
  }

  // Most of the time goes into faulting fresh pages in, which threads can share.
  constexpr int64_t kGrain = int64_t{1} << 19;
  tensor.allocate();
  const std::span data(static_cast<uint8_t*>(tensor.data), bytes);
  sdk::Threads(tensor.device->threads())
      .parallel_for(bytes, kGrain, [&](int64_t begin, int64_t end) {
        stream.read(offset + begin, &data[begin], end - begin);
      });

  if (tensor.dtype == TENON_BOOL) {
    for (uint8_t& element : data) {
      element = element != 0 ? 1 : 0;
    }
  }
}

}  // namespace tenon::detail
