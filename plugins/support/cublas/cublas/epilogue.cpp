#include "cublas/epilogue.hpp"

#include <utility>

#include "epilogue_source.hpp"

namespace tenon::cuda {
namespace {

void finish(const Gpu& gpu, const Operands& operands, const Epilogue& epilogue,
            const OutputLayout& layout) {
  const void* bias = epilogue.bias ? operands.bias : nullptr;
  const void* residual = epilogue.residual ? operands.residual : nullptr;

  const int64_t widest = kVectorBytes / element_bytes(layout.dtype);
  const int64_t row = layout.inner == 1 ? layout.channels : layout.inner;
  const bool packs = (epilogue.bias ? row : layout.count) % widest == 0 &&
                     is_aligned(operands.output, kVectorBytes) &&
                     is_aligned(residual, kVectorBytes);
  const int64_t width = packs ? widest : 1;

  gpu.launch(gpu.kernel(sources::epilogue, "finish", layout.dtype, width,
                        static_cast<int>(epilogue.activation)),
             grid_for(layout.count / width), operands.output, bias, residual, layout.count,
             layout.channels, layout.inner, epilogue.low, epilogue.high);
}

}  // namespace

void append_text(std::string& text, const Epilogue& epilogue) {
  constexpr std::array kActivations = {"",           " relu",        " gelu",
                                       " gelu_tanh", " strict gelu", " strict gelu_tanh"};
  text += epilogue.bias ? " bias" : "";
  text += kActivations.at(static_cast<size_t>(epilogue.activation));
  text += epilogue.residual ? " residual" : "";
  text += epilogue.clips() ? sdk::to_text(" clip(", epilogue.low, ", ", epilogue.high, ")") : "";
}

Method followed_by(Method method, const Epilogue& epilogue, const OutputLayout& layout) {
  if (epilogue == Epilogue()) {
    return method;
  }

  method.name += sdk::to_text(", then", epilogue);
  method.enqueue = [first = std::move(method.enqueue), epilogue, layout](const Gpu& gpu,
                                                                         const Operands& operands) {
    first(gpu, operands);
    finish(gpu, operands, epilogue, layout);
  };
  return method;
}

}  // namespace tenon::cuda
