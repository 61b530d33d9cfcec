// The operators that are imported as the functions by which ONNX itself defines them.

#include "importer.hpp"

namespace tenon::onnx_format {

TENON_REGISTER(plugin) {
  for (const char* op_type :
       {"GroupNormalization", "LinearAttention", "MeanVarianceNormalization", "RMSNormalization"}) {
    Importers::of(plugin).add(op_type, &ImportNode::expand_function_body);
  }
}

}  // namespace tenon::onnx_format
