#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

void import_gemm(const ImportNode& node) {
  node.emit("onnx.gemm", node.inputs(),
            {{"alpha", node.attr<double>("alpha")},
             {"beta", node.attr<double>("beta")},
             {"transpose_a", node.attr<bool>("transA")},
             {"transpose_b", node.attr<bool>("transB")}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin).add("Gemm", import_gemm).add("MatMul", same_as("matmul"));
}

}  // namespace tenon::onnx_format
