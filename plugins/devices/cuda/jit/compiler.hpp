#pragma once

#include <string>
#include <vector>

namespace tenon::cuda {

/// CUDA C++ that follows the prelude, and the kernels wanted of it, such as "rows<float, 4>".
struct KernelSource {
  std::string text;
  std::vector<std::string> names;
};

/// What the driver loads, and the symbol in it of each kernel that was named.
struct KernelImage {
  std::string code;
  std::vector<std::string> symbols;
};

/// Compiles with NVRTC, which the first call loads. A failure's message holds the compiler's log.
/// A GPU that is newer than NVRTC gets PTX instead of machine code.
KernelImage compile(const KernelSource& source, int architecture);

/// All that the result of `compile` depends on, as text.
std::string compilation_key(const KernelSource& source, int architecture);

}  // namespace tenon::cuda
