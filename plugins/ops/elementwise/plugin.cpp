#include <tenon/plugin.hpp>

TENON_PLUGIN(elementwise, "1.0.0", plugin) {}
