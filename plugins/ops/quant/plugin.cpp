#include <tenon/plugin.hpp>

TENON_PLUGIN(quant, "1.0.0", plugin,
             TENON_USES("creation elementwise index layout linalg nn reduce")) {}
