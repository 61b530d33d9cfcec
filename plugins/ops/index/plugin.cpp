#include <tenon/plugin.hpp>

TENON_PLUGIN(index, "1.0.0", plugin, TENON_USES("creation elementwise layout reduce")) {}
