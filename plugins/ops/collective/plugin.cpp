#include <tenon/plugin.hpp>

// An install leaves MPI out, as it is large and few need it.
#define REMEDY                                                                                  \
  "remedy=the collective operators need MPI: run `pip install mpich` in Python's environment, " \
  "or install MPICH and add its lib folder to LD_LIBRARY_PATH\n"

TENON_PLUGIN(collective, "1.0.0", plugin, TENON_ON_DEMAND TENON_USES("elementwise index") REMEDY) {}
