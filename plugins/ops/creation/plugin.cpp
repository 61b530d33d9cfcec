#include <tenon/plugin.hpp>

TENON_PLUGIN(creation, "1.0.0", plugin, TENON_USES("elementwise layout reduce")) {}
