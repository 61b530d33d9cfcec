#include <tenon/plugin.hpp>

TENON_PLUGIN(collective, "1.0.0", plugin, TENON_ON_DEMAND TENON_USES("elementwise index")) {}
