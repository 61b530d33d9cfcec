#pragma once

#include "emulator/machine.hpp"

namespace emulator {

/// Runs a kernel's blocks in turn. Each thread of one is a fiber, which runs as far ahead as its
/// barriers allow. Blocks take turns to start from their first thread and from their last, so that
/// a missing barrier has a reader come too early, or a writer. Only one may run at a time.
void run_grid(const Kernel& kernel, Triple blocks, Triple threads, void** arguments);

}  // namespace emulator
