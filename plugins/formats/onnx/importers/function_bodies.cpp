// The operators that are imported as the functions by which ONNX itself defines them.

#include "importer.hpp"

namespace tenon::onnx_format {

TENON_REGISTER(plugin) {
  Importers::of(plugin).add("LinearAttention", &ImportNode::expand_function_body);
}

}  // namespace tenon::onnx_format
