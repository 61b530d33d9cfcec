#include "emulator/blocks.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace emulator {

Place place;

namespace {

constexpr unsigned kWarpThreads = 32;
constexpr unsigned kMostThreads = 1024;
constexpr unsigned kMostSharedVariables = 16;

/// The odd part keeps the stacks' tops from meeting in the processor's cache.
constexpr size_t kStackBytes = (size_t{64} << 10) + 320;

/// Where to go on. `swapcontext` would make a system call at each switch, and take 20 times longer.
using Continuation = std::array<void*, 5>;

enum class State : uint8_t { runnable, at_warp, at_block, ended };

struct Fiber {
  Continuation continuation;
  Triple thread;
  State state;
  bool has_stack;
  unsigned long long brought;
};

const Kernel* running_kernel;
void** running_arguments;
Continuation scheduler;
std::array<Fiber, kMostThreads> fibers;
alignas(64) std::array<std::array<char, kStackBytes>, kMostThreads> stacks;
Fiber* running;

std::array<unsigned long long, kWarpThreads> of_lanes;
std::array<void*, kMostSharedVariables> shared_variables;
bool runs_backwards;

[[noreturn, gnu::noinline]] void go_on(Continuation& there) { __builtin_longjmp(there.data(), 1); }

[[gnu::noinline]] void pause_as(State state) {
  running->state = state;
  if (__builtin_setjmp(running->continuation.data()) == 0) {
    go_on(scheduler);
  }
}

[[noreturn]] void serve_kernels() {
  for (;;) {
    running_kernel->run_thread(running_arguments);
    pause_as(State::ended);
  }
}

[[gnu::noinline]] void start_running() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[running - fibers.data()].data();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, serve_kernels, 0);
  running->has_stack = true;
  setcontext(&context);
}

[[gnu::noinline]] void resume(Fiber& fiber) {
  running = &fiber;
  place.thread = fiber.thread;
  place.lane = (running - fibers.data()) % kWarpThreads;
  if (__builtin_setjmp(scheduler.data()) == 0) {
    running->has_stack ? go_on(running->continuation) : start_running();
  }
}

size_t in_turn(size_t index, size_t count) { return runs_backwards ? count - 1 - index : index; }

/// Runs a warp until each lane has ended or waits for the block, and tells whether any waits.
bool run_warp(std::span<Fiber> lanes) {
  for (;;) {
    bool meets_warp = false;
    bool meets_block = false;
    for (size_t index = 0; index < lanes.size(); ++index) {
      Fiber& lane = lanes[in_turn(index, lanes.size())];
      if (lane.state != State::ended) {
        resume(lane);
      }
      meets_warp = meets_warp || lane.state == State::at_warp;
      meets_block = meets_block || lane.state == State::at_block;
    }
    if (!meets_warp) {
      return meets_block;
    }
    if (meets_block) {
      std::fputs("emulator: some lanes wait for their warp, and others for the block\n", stderr);
      std::abort();
    }

    of_lanes.fill(~0ULL);
    std::ranges::transform(lanes, of_lanes.begin(), [](const Fiber& lane) {
      return lane.state == State::ended ? ~0ULL : lane.brought;
    });
  }
}

void run_block(std::span<Fiber> threads) {
  runs_backwards = !runs_backwards;
  shared_variables = {};
  for (Fiber& thread : threads) {
    thread.state = State::runnable;
  }

  const size_t warps = (threads.size() + kWarpThreads - 1) / kWarpThreads;
  for (bool waits = true; waits;) {
    waits = false;
    for (size_t index = 0; index < warps; ++index) {
      const std::span<Fiber> rest = threads.subspan(in_turn(index, warps) * kWarpThreads);
      waits = run_warp(rest.first(std::min<size_t>(rest.size(), kWarpThreads))) || waits;
    }
  }
}

Triple triple_at(uint64_t index, Triple sizes) {
  return {.x = static_cast<unsigned>(index % sizes.x),
          .y = static_cast<unsigned>(index / sizes.x % sizes.y),
          .z = static_cast<unsigned>(index / sizes.x / sizes.y)};
}

}  // namespace

void meet_block() { pause_as(State::at_block); }

const unsigned long long* meet_warp(unsigned long long value) {
  running->brought = value;
  pause_as(State::at_warp);
  return of_lanes.data();
}

void share(void* variable, unsigned long bytes) {
  if (std::ranges::find(shared_variables, variable) == shared_variables.end()) {
    std::shift_right(shared_variables.begin(), shared_variables.end(), 1);
    shared_variables[0] = std::memset(variable, 0xFF, bytes);
  }
}

unsigned short half_from(float value) {
  return std::bit_cast<unsigned short>(static_cast<_Float16>(value));
}

float from_half(unsigned short bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

void run_grid(const Kernel& kernel, Triple blocks, Triple threads, void** arguments) {
  running_kernel = &kernel;
  running_arguments = arguments;
  place.blocks = blocks;
  place.threads = threads;

  const std::span<Fiber> block = std::span(fibers).first(threads.x * threads.y * threads.z);
  for (size_t index = 0; index < block.size(); ++index) {
    block[index].thread = triple_at(index, threads);
  }
  for (uint64_t index = 0; index < uint64_t{blocks.x} * blocks.y * blocks.z; ++index) {
    place.block = triple_at(index, blocks);
    run_block(block);
  }
}

}  // namespace emulator
