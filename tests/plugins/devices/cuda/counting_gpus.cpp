// This program's GPUs are Hoppers that count their kernels instead of running them.

#include "stand_in/stand_in.hpp"

const tenon::test::StandInModel tenon::test::kStandInModel = {
    .architecture = 90,
    .multiprocessors = 132,
    .fresh_byte = 0,
    .has_libraries = true,
    .load = [](const void* /*image*/) {
      return StandInKernel{.parameter_sizes = {}, .run = [](dim3, dim3, void**) {}};
    }};
