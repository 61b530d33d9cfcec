#include "fault_channel.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string>

namespace tenon::cuda {
namespace {

// These two are laid out as in the prelude.
struct FaultReport {
  std::array<int64_t, 2> numbers;
  std::array<char, 236> message;
  std::atomic<uint32_t> filled;
};

struct Faults {
  FaultReport* report;
  uint32_t claimed;
};

std::string text_of(const FaultReport& report) {
  std::string text = report.message.data();
  for (const int64_t number : report.numbers) {
    if (const size_t place = text.find("{}"); place != std::string::npos) {
      text.replace(place, 2, sdk::to_text(number));
    }
  }
  return text;
}

}  // namespace

FaultChannel::FaultChannel(cudaStream_t stream)
    : stream_(stream), report_(make_pinned_memory(sizeof(FaultReport))) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, sizeof(Faults)), "opening the device");
  faults_.reset(memory);

  const Faults empty{.report = new (report_.get()) FaultReport{}, .claimed = 0};
  check(cudaMemcpyAsync(memory, &empty, sizeof(empty), cudaMemcpyHostToDevice, stream_),
        "opening the device");
}

void FaultChannel::throw_if_reported() {
  const std::scoped_lock lock(mutex_);
  auto& report = *static_cast<FaultReport*>(report_.get());
  if (report.filled == 0) {
    return;
  }

  const std::string cause = text_of(report);
  report.filled = 0;
  void* claimed = static_cast<std::byte*>(faults()) + offsetof(Faults, claimed);
  check(cudaMemsetAsync(claimed, 0, sizeof(Faults::claimed), stream_), "clearing a fault");
  sdk::fail(cause, "\nAn earlier kernel on the GPU found this, and its results are not valid.");
}

}  // namespace tenon::cuda
