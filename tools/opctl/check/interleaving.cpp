#include "opctl/check/interleaving.hpp"

#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <ctime>
#include <latch>
#include <thread>
#include <utility>
#include <vector>

#include "opctl/check/random.hpp"

namespace tenon::opctl::check {
namespace {

void run_on_threads(int count, const ThreadTask& task) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back(task, thread);
  }
}

/// Lets one thread run at a time, so its members need no lock. A thread that waits for a lock is
/// interrupted like any other, and after the last turn all run freely, so none can be stuck.
/// Starting a thread and deleting a timer may need a lock of `malloc` that a paused thread holds,
/// so neither happens within a turn.
class Relay {
 public:
  Relay(int count, uint64_t seed)
      : runners_(count), ready_(count), random_(seed), core_(sched_getcpu()) {
    for (Runner& runner : runners_) {
      sem_init(&runner.turn, 0, &runner == runners_.data() ? 1 : 0);
    }

    struct sigaction action = {};
    action.sa_handler = &on_timer;
    action.sa_flags = SA_RESTART;
    sigaction(kSignal, &action, nullptr);
  }

  void take_part(int number, const ThreadTask& task) {
    // A turn passes quickest within one core.
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core_, &cores);
    sched_setaffinity(0, sizeof(cores), &cores);

    Runner& runner = runners_[number];
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSignal;
    event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
    runner.has_timer = timer_create(CLOCK_MONOTONIC, &event, &runner.timer) == 0;
    ready_.arrive_and_wait();

    own_number = number;
    own_relay = this;
    await_turn(runner);
    task(number);
    own_relay = nullptr;

    runner.is_done = true;
    if (turns_left_ > 0) {
      sem_post(&next_after(number).turn);
    }
    if (runner.has_timer) {
      timer_delete(runner.timer);
    }
  }

 private:
  struct Runner {
    sem_t turn{};
    timer_t timer{};
    bool has_timer = false;
    bool is_done = false;
  };

  /// Debuggers pass it on in silence.
  static constexpr int kSignal = SIGURG;

  /// Turns grow from microseconds to about a millisecond, to suit tasks of any length.
  static constexpr int kTurns = 48;
  static constexpr double kFirstTurnNanoseconds = 4000;
  static constexpr double kTurnGrowth = 1.12;

  static inline thread_local std::atomic<Relay*> own_relay = nullptr;
  static inline thread_local int own_number = 0;

  static void on_timer(int /*signal*/) {
    const int saved_errno = errno;
    if (Relay* relay = own_relay; relay != nullptr && relay->turns_left_ > 0) {
      relay->end_turn(own_number);
    }
    errno = saved_errno;
  }

  /// It is that runner itself if all others are done.
  Runner& next_after(int number) {
    size_t next = number;
    do {
      next = (next + 1) % runners_.size();
    } while (runners_[next].is_done && std::cmp_not_equal(next, number));
    return runners_[next];
  }

  void end_turn(int number) {
    if (--turns_left_ == 0) {
      for (Runner& runner : runners_) {
        sem_post(&runner.turn);
      }
    } else if (Runner& next = next_after(number); &next != &runners_[number]) {
      sem_post(&next.turn);
      await_turn(runners_[number]);
    }
  }

  void await_turn(Runner& runner) {
    while (sem_wait(&runner.turn) != 0) {
    }
    if (turns_left_ > 0 && runner.has_timer) {
      turn_nanoseconds_ *= kTurnGrowth;
      itimerspec once = {};
      once.it_value.tv_nsec = static_cast<int64_t>(turn_nanoseconds_ * (0.5 + random_.fraction()));
      timer_settime(runner.timer, 0, &once, nullptr);
    }
  }

  std::vector<Runner> runners_;
  std::latch ready_;
  Random random_;
  int core_;
  std::atomic<int> turns_left_ = kTurns;
  double turn_nanoseconds_ = kFirstTurnNanoseconds;
};

}  // namespace

void run_interleaved(int count, uint64_t seed, const ThreadTask& task) {
  Relay relay(count, seed);
  run_on_threads(count, [&](int thread) { relay.take_part(thread, task); });
}

void run_together(int count, const ThreadTask& task) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kLongestWait(300);

  std::atomic<int> started = 0;
  run_on_threads(count, [&](int thread) {
    const Clock::time_point end = Clock::now() + kLongestWait;
    for (++started; started < 2 && Clock::now() < end;) {
    }
    task(thread);
  });
}

}  // namespace tenon::opctl::check
