#include <tenon/plugin.hpp>

TENON_PLUGIN(acme, "1.0.0", plugin, TENON_USES("elementwise reduce")) {}
