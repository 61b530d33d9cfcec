// Adds two scalars with libtorch, in inference mode.
#include <ATen/core/Tensor.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/InferenceMode.h>

#include "turns.hpp"

int main() {
  const c10::InferenceMode inference;
  const at::Tensor x = at::scalar_tensor(1, at::kFloat);
  const at::Tensor y = at::scalar_tensor(2, at::kFloat);
  if (x.add(y).item<float>() != 3) {
    return 1;
  }
  tenon::bench::serve_turns([&] { return x.add(y); });
}
