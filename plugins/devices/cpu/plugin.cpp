#include <charconv>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>
#include <tenon/device.hpp>

#include "allocator.hpp"
#include "fusion.hpp"
#include "make_dense.hpp"
#include "thread_pool.hpp"

namespace tenon::cpu {
namespace {

using namespace sdk;

constexpr int64_t kMaxThreads = 4096;
constexpr int64_t kDefaultCacheBytes = int64_t{256} << 20;

/// An option that is a whole number from 0 to `highest`.
std::optional<int64_t> number_option(const Context& ctx, const char* name, int64_t highest) {
  const std::optional<std::string_view> text = ctx.option(name);
  if (!text) {
    return std::nullopt;
  }

  int64_t number = 0;
  const char* end = std::to_address(text->end());
  const auto [stop, error] = std::from_chars(std::to_address(text->begin()), end, number);
  require(error == std::errc() && stop == end && number >= 0 && number <= highest, "option '", name,
          "' must be a whole number from 0 to ", highest, ", not '", *text, "'");
  return number;
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(DeviceContext& ctx)
      : allocator_(number_option(ctx, "cpu.cache_bytes", INT64_MAX).value_or(kDefaultCacheBytes)) {
    if (!ctx.has_threads()) {
      const int64_t count = number_option(ctx, "threads", kMaxThreads).value_or(0);
      ctx.set_threads(&pool_.emplace(static_cast<int>(count)).threads());
    }
  }

  void* allocate(DeviceContext& /*ctx*/, uint64_t bytes) override {
    return allocator_.allocate(bytes);
  }

  void deallocate(DeviceContext& /*ctx*/, void* memory, uint64_t bytes) noexcept override {
    allocator_.deallocate(memory, bytes);
  }

  void trim(DeviceContext& /*ctx*/) noexcept override { allocator_.trim(); }

  void copy(DeviceContext& ctx, CopyKind /*kind*/, void* to, const void* from,
            uint64_t bytes) override {
    constexpr int64_t kGrainBytes = 4 * kParallelGrain;
    const auto copy_part = [&](int64_t begin, int64_t end) {
      std::memcpy(static_cast<std::byte*>(to) + begin, static_cast<const std::byte*>(from) + begin,
                  end - begin);
    };
    if (to != from) {
      ctx.threads().parallel_for(static_cast<int64_t>(bytes), kGrainBytes, copy_part);
    }
  }

  void make_dense(DeviceContext& ctx, const TensorView& from, const TensorView& to) override {
    cpu::make_dense(from, to, ctx.threads());
  }

 private:
  CachingAllocator allocator_;
  std::optional<ThreadPool> pool_;
};

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN(cpu, "1.0.0", plugin, TENON_PROVIDES_DEVICES("cpu")) {
  constexpr int kDLCPU = 1;
  tenon::sdk::add_device<tenon::cpu::CpuDevice>(
      plugin, "cpu",
      {.dlpack_type = kDLCPU,
       .host_memory = true,
       .fusion = tenon::sdk::fusion_kernel(tenon::cpu::run_group)});
}
