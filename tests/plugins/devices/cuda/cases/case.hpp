/// Calls that reach every form of the CUDA kernels. They run on a GPU beside the CPU, and without
/// one just far enough to compile those kernels.
#pragma once

#include <string>
#include <vector>

#include "support/modes.hpp"  // IWYU pragma: export

namespace tenon::test {

struct Case {
  /// How input 0 is seen, once it is on the device.
  enum class View { plain, transposed, reversed, misaligned };

  std::string op;
  Tensors inputs;
  Attributes attributes = {};
  View view = View::plain;

  /// Whether floats may differ from the CPU's in their last digits.
  bool rounds = false;

  [[nodiscard]] Tensors run(const Device& device) const;
  [[nodiscard]] std::string description() const;
};

using Cases = std::vector<Case>;

struct Family {
  const char* name;
  Cases (*cases)(DType dtype);
};

std::vector<Family> families();

/// The family of what language models add to the others.
Cases decoder_cases(DType dtype);

inline void PrintTo(const Family& family, std::ostream* stream) { *stream << family.name; }

/// Has the third party's plugin, captures its plans, and lets nothing fall back to the host.
const Runtime& strict_runtime();

/// Seeded elements with many ties: whole numbers up to 32 in size, or for floats eighths of them.
/// Their sums are exact in any order.
Tensor sample(const Shape& shape, DType dtype, unsigned seed = 0);

/// Calls an operator of `strict_runtime`.
Tensor run_op(const std::string& op, const Tensors& inputs, const Attributes& attributes = {});

/// A small network of every family's operators, from a table (rows, 64) and indices into it.
Tensors mixed_program(const Tensors& inputs);

}  // namespace tenon::test
