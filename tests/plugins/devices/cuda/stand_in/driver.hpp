/// What the parts of the stand-in share.
#pragma once

#include <functional>
#include <mutex>
#include <utility>

#include "stand_in/stand_in.hpp"

namespace tenon::test::driver {

using Job = std::function<void()>;

template <typename T>
cudaError_t answer(T* place, T value) {
  *place = std::move(value);
  return cudaSuccess;
}

/// Every call that touches streams or memory holds this.
std::unique_lock<std::recursive_mutex> lock();

/// The calling thread's GPU, for a call that needs a context. That is GPU 0 if it has none.
int needed_gpu();

int gpu_of(cudaStream_t stream);

/// Adds a job to a stream, or to the graph that is being captured on it.
void enqueue(cudaStream_t handle, Job job);

/// Runs all that the current GPU's streams hold.
void finish_all();

}  // namespace tenon::test::driver
