#include <tenon/plugin.hpp>

TENON_PLUGIN(layout, "1.0.0", plugin, TENON_USES("creation elementwise index reduce")) {}
