#include "io/stream_functions.hpp"

#include "base/stream.hpp"
#include "plugin/context.hpp"

namespace tenon::detail {

void connect_stream_functions(TenonHost& host) {
  host.read_stream = [](TenonContext* context, TenonStream* stream, uint64_t offset, void* buffer,
                        uint64_t bytes) {
    return Context::of(context).serve([&] { Stream::of(stream).read(offset, buffer, bytes); });
  };
  host.write_stream = [](TenonContext* context, TenonStream* stream, uint64_t offset,
                         const void* buffer, uint64_t bytes) {
    return Context::of(context).serve([&] { Stream::of(stream).write(offset, buffer, bytes); });
  };
}

}  // namespace tenon::detail
