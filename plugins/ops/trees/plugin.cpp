#include <tenon/plugin.hpp>

TENON_PLUGIN(trees, "1.0.0", plugin, TENON_USES("elementwise")) {}
