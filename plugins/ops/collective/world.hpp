#pragma once

#include <mpi.h>
#include <sys/types.h>

#include <mutex>
#include <string_view>
#include <tenon/sdk/tensor_view.hpp>

namespace tenon::collective {

/// The processes of this job. Every one must make the same calls in the same order, on dense
/// tensors in host memory. A call that differs between them is an error in each.
class World {
 public:
  /// Starts MPI on first use, unless the host has.
  static World& instance();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  void all_sum(sdk::TensorView own, sdk::TensorView result);
  void broadcast(sdk::TensorView own, sdk::TensorView result, int root);
  void all_gather(sdk::TensorView own, sdk::TensorView result);

 private:
  World();

  /// Fails in a forked child, whose messages would pass for its parent's.
  std::unique_lock<std::mutex> take_turn();

  /// Returns the number of elements, once all have shown the same action and type.
  int agree_on(std::string_view action, sdk::TensorView own) const;

  /// Apart from the host's own messages.
  MPI_Comm communicator_ = MPI_COMM_NULL;

  pid_t process_;
  int rank_ = 0;
  int size_ = 1;
  std::mutex mutex_;
};

}  // namespace tenon::collective
