#include <tenon/plugin.hpp>

TENON_PLUGIN(optim, "1.0.0", plugin, TENON_USES("elementwise")) {}
