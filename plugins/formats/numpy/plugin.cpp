#include <tenon/plugin.hpp>

TENON_PLUGIN(numpy, "1.0.0", plugin,
             TENON_PROVIDES_FORMATS("npy npz", ".npy .npz") TENON_ON_DEMAND) {}
