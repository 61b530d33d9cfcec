// A device that behaves like an accelerator but needs none: the host cannot read its memory, and
// its work runs later, on a stream. It logs at debug level whenever the host waits or replays.

#include <cstring>
#include <new>
#include <string>
#include <tenon/device.hpp>
#include <vector>

#include "address.hpp"
#include "stream.hpp"

namespace toy {
namespace {

using namespace tenon::sdk;

constexpr std::align_val_t kAlignment{TENON_ALIGNMENT};

/// The option "toy.latency_us" slows every job down, so that a missing wait shows.
std::chrono::microseconds latency_of(const Context& ctx) {
  const std::string text(ctx.option("toy.latency_us").value_or("0"));
  require(!text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == text.npos,
          "toy.latency_us must be a whole number of microseconds, not '", text, "'");
  return std::chrono::microseconds(std::stoi(text));
}

class ToyDevice : public Device {
 public:
  static int count(Context& /*ctx*/) { return 2; }

  explicit ToyDevice(DeviceContext& ctx) : stream_(latency_of(ctx)) {
    if (ctx.stream() != nullptr) {
      unsupported("the toy device cannot work on a stream of the host's");
    }
    ctx.set_stream(static_cast<Stream*>(&stream_));
  }

  /// Fresh memory reads as NaN.
  void* allocate(DeviceContext& /*ctx*/, uint64_t bytes) override {
    return translated(std::memset(operator new(bytes, kAlignment), 0xFF, bytes));
  }

  /// Jobs on the stream may still use the memory, so it is freed in their order.
  void deallocate(DeviceContext& /*ctx*/, void* memory, uint64_t /*bytes*/) noexcept override {
    stream_.enqueue([memory] { operator delete(translated(memory), kAlignment); });
  }

  void copy(DeviceContext& ctx, CopyKind kind, void* to, const void* from,
            uint64_t bytes) override {
    if (kind == CopyKind::on_device) {
      stream_of(ctx).enqueue([=] { std::memmove(translated(to), translated(from), bytes); });
    } else if (kind == CopyKind::to_host) {
      stream_of(ctx).enqueue([=] { std::memcpy(to, translated(from), bytes); });
      synchronize(ctx);
    } else {
      // The host may reuse its memory as soon as this returns.
      const auto* first = static_cast<const char*>(from);
      stream_of(ctx).enqueue([to, staged = std::vector(first, first + bytes)] {
        std::memcpy(translated(to), staged.data(), staged.size());
      });
    }
  }

  void make_dense(DeviceContext& ctx, const TensorView& from, const TensorView& to) override {
    stream_of(ctx).enqueue(
        [from = Operand(from), to = Operand(to)] { copy_tensor(from.view(), to.view()); });
  }

  void synchronize(DeviceContext& ctx) override {
    ctx.log(LogLevel::debug, "toy: the host waits");
    toy::record_event(stream_).wait();
  }

  void* record_event(DeviceContext& ctx) override {
    return new Event(toy::record_event(stream_of(ctx)));
  }

  void wait_event(DeviceContext& ctx, void* event) override {
    stream_of(ctx).enqueue([event = *static_cast<Event*>(event)] { event.wait(); });
  }

  void release_event(DeviceContext& /*ctx*/, void* event) noexcept override {
    delete static_cast<Event*>(event);
  }

  void* begin_recording(DeviceContext& /*ctx*/) override {
    return static_cast<Stream*>(new Recording);
  }

  void* end_recording(DeviceContext& /*ctx*/, void* stream) override {
    return static_cast<Recording*>(static_cast<Stream*>(stream));
  }

  void replay(DeviceContext& ctx, void* recording) override {
    ctx.log(LogLevel::debug, "toy: a recording is replayed");
    static_cast<Recording*>(recording)->replay_on(stream_of(ctx));
  }

  void release_recording(DeviceContext& /*ctx*/, void* recording) noexcept override {
    delete static_cast<Recording*>(recording);
  }

 private:
  RunningStream stream_;
};

}  // namespace
}  // namespace toy

TENON_PLUGIN(toy, "1.0.0", plugin, TENON_PROVIDES_DEVICES("toy") TENON_ON_DEMAND) {
  tenon::sdk::add_device<toy::ToyDevice>(plugin, "toy");
}
