#include <tenon/plugin.hpp>

TENON_PLUGIN(speedups, "1.0.0", plugin, TENON_USES("elementwise linalg")) {}
