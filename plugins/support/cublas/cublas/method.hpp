#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <tenon/sdk/kernel.hpp>
#include <unordered_map>
#include <vector>

#include "cuda/gpu.hpp"

namespace tenon::cuda {

/// The device memory of one product or convolution. What it does not use is null.
struct Operands {
  const void* left = nullptr;
  const void* right = nullptr;
  const void* bias = nullptr;
  const void* residual = nullptr;
  void* output = nullptr;
  void* workspace = nullptr;
};

/// The libraries want their workspace aligned more strictly than the host promises.
inline constexpr int64_t kWorkspaceAlignment = 256;

/// The first address from `memory` on that is aligned so.
std::byte* aligned_workspace(std::byte* memory);

/// One way to compute a product or a convolution of fixed sizes. Many threads may use it at once.
struct Method {
  std::string name;
  int64_t workspace_bytes = 0;

  /// What the address of each tensor must be a multiple of.
  int64_t alignment = 1;

  std::function<void(const Gpu&, const Operands&)> enqueue;

  [[nodiscard]] bool accepts(const Operands& operands) const;
};

using Methods = std::vector<Method>;

/// What there is to compute, as far as choosing a method goes.
struct Problem {
  /// Tells it from every other problem.
  std::string description;

  double multiplications = 0;
  int64_t left_bytes = 0;
  int64_t right_bytes = 0;
  int64_t output_bytes = 0;
};

/// Whether the runtime's option "cuda.tf32" lets float32 be multiplied with 10 bits of mantissa.
bool allows_tf32(const sdk::Context& ctx);

/// Chooses a method for each problem, and remembers it.
class MethodCache {
 public:
  /// Lists methods, the likeliest to be fastest first. Unless `many`, only the first will be used.
  using Search = std::function<Methods(bool many)>;

  /// Null if there is no method. For a large problem in a plan, it times them to find the fastest,
  /// unless the option "cuda.tune" is false.
  std::shared_ptr<const Method> choose(const sdk::PrepareContext& ctx, const Problem& problem,
                                       const Search& search);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Method>> methods_;
};

}  // namespace tenon::cuda
