#include "launcher.hpp"

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace tenon::cuda {
namespace {

struct Batch {
  const Launcher* owner;
  BatchPlace place;
  std::vector<StoredLaunch> launches = {};

  /// Each goes back to its pool as it ends.
  std::vector<std::shared_ptr<void>> blocks = {};
};

constinit thread_local Batch* open_batch = nullptr;

/// Empty unless CUDA tells them all.
ParameterSizes ask_parameters(void* kernel) {
  ParameterSizes sizes;
  size_t offset = 0;
  size_t bytes = 0;
  cudaError_t error = cudaSuccess;
  while ((error = cudaFuncGetParamInfo(kernel, sizes.size(), &offset, &bytes)) == cudaSuccess) {
    sizes.push_back(bytes);
  }
  cudaGetLastError();
  return error == cudaErrorInvalidValue ? sizes : ParameterSizes();
}

}  // namespace

void Launcher::launch(const TenonCudaLaunch& launch) {
  if (has_batch() && launch.stream == stream_) {
    if (const ParameterSizes& sizes = parameters_of(launch.kernel); !sizes.empty()) {
      open_batch->launches.emplace_back(launch, sizes);
      return;
    }
  }

  flush();
  launch_now(launch);
}

void Launcher::begin_batch(int64_t place) {
  sdk::require(open_batch == nullptr, "the thread has a batch already");
  open_batch = new Batch{.owner = this, .place = {.step = place, .piece = 0}};
}

void Launcher::end_batch(const sdk::Context& ctx) {
  const std::unique_ptr<Batch> batch(std::exchange(open_batch, nullptr));
  graphs_.enqueue(batch->place, std::move(batch->launches));
  for (const std::string& news : graphs_.take_news()) {
    ctx.log(sdk::LogLevel::debug, news);
  }
}

bool Launcher::has_batch() const { return open_batch != nullptr && open_batch->owner == this; }

void Launcher::flush() {
  if (has_batch() && !open_batch->launches.empty()) {
    graphs_.enqueue(open_batch->place, std::exchange(open_batch->launches, {}));
    open_batch->blocks.clear();
    ++open_batch->place.piece;
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a host that has no few bytes left would throw.
void Launcher::deallocate(void* memory, uint64_t bytes) noexcept {
  if (has_batch() && !open_batch->launches.empty()) {
    open_batch->blocks.emplace_back(
        memory, [this, bytes](void* block) { memory_.deallocate(block, bytes); });
  } else {
    memory_.deallocate(memory, bytes);
  }
}

const ParameterSizes& Launcher::parameters_of(void* kernel) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = parameters_.find(kernel); found != parameters_.end()) {
      return found->second;
    }
  }

  ParameterSizes sizes = ask_parameters(kernel);
  const std::scoped_lock lock(mutex_);
  return parameters_.try_emplace(kernel, std::move(sizes)).first->second;
}

}  // namespace tenon::cuda
