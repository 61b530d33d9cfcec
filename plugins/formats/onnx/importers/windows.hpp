#pragma once

#include "importer.hpp"

namespace tenon::onnx_format {

/// The strides, dilations and padding of a convolution or pool, followed by `others`.
Arguments window_arguments(const ImportNode& node, Arguments others);

}  // namespace tenon::onnx_format
