#include <tenon/plugin.hpp>

#include "importer.hpp"

TENON_PLUGIN(onnx, "1.0.0", plugin,
             TENON_PROVIDES_FORMATS("onnx onnx_text", ".onnx .pb .onnxtxt")
                 TENON_ON_DEMAND TENON_USES("control creation elementwise index layout linalg nn "
                                            "quant random recurrent reduce signal sort trees")) {
  plugin.emplace_state<tenon::onnx_format::Importers::ByDomain>();
}
