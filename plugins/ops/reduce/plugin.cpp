#include <tenon/plugin.hpp>

TENON_PLUGIN(reduce, "1.0.0", plugin, TENON_USES("elementwise index layout")) {}
