/// What a kernel that is compiled for the CPU shares with the emulator. It includes nothing.
#pragma once

namespace emulator {

struct Triple {
  unsigned x;
  unsigned y;
  unsigned z;
};

/// Which thread is running.
struct Place {
  Triple thread;
  Triple block;
  Triple threads;
  Triple blocks;
  unsigned lane;
};

extern Place place;

/// Waits for the block.
void meet_block();

/// Waits for the warp, and gives what each of its lanes brought.
const unsigned long long* meet_warp(unsigned long long value);

/// Fills a block's shared variable with rubbish, unless that has been done.
void share(void* variable, unsigned long bytes);

unsigned short half_from(float value);
float from_half(unsigned short bits);

/// A library of kernels exports these.
struct Kernel {
  unsigned long parameter_count;
  const unsigned long* parameter_sizes;
  void (*run_thread)(void** arguments);
};

}  // namespace emulator
