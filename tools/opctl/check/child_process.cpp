#include "opctl/check/child_process.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

namespace tenon::opctl::check {
namespace {

/// ASCII's own separators, which end each field and each message in the pipe.
constexpr char kFieldEnd = '\x1f';
constexpr char kMessageEnd = '\x1e';

/// The kinds of a child's last message. Without one, it was made to exit early.
constexpr std::string_view kReturned = "returned";
constexpr std::string_view kThrew = "threw";

[[noreturn]] void throw_system_error(const char* action) {
  throw std::system_error(errno, std::generic_category(), action);
}

void write_message(int pipe, const Message& message) {
  std::string bytes;
  for (std::string field : message) {
    std::erase(field, kFieldEnd);
    std::erase(field, kMessageEnd);
    bytes += field + kFieldEnd;
  }
  bytes += kMessageEnd;

  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = write(pipe, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) {
      _exit(1);
    }
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

[[noreturn]] void be_child(const std::function<void(const Send&)>& work, int pipe) {
  // It ends with its parent, leaves no core file, and keeps a plugin's prints out of the report.
  const rlimit no_core{};
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(STDERR_FILENO, STDOUT_FILENO);

  Message last = {std::string(kReturned)};
  try {
    work([pipe](const Message& message) { write_message(pipe, message); });
  } catch (const std::exception& error) {
    last = {std::string(kThrew), error.what()};
  }
  std::fflush(nullptr);
  write_message(pipe, last);
  _exit(0);
}

/// A running child, and the end of the pipe that it writes to.
class Child {
 public:
  explicit Child(const std::function<void(const Send&)>& work) {
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    id_ = pipe(ends.data()) == 0 ? fork() : -1;
    if (id_ < 0) {
      throw_system_error("cannot start a child process");
    }
    if (id_ == 0) {
      close(ends[0]);
      be_child(work, ends[1]);
    }
    close(ends[1]);
    pipe_ = ends[0];
  }

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    if (id_ > 0) {
      stop();
    }
    close(pipe_);
  }

  /// Whether the child writes or ends in time. Short waits are counted, and not the clock, so that
  /// time spent suspended is not held against it.
  [[nodiscard]] bool stirs_within(double seconds) const {
    constexpr int kWaitMilliseconds = 50;
    pollfd request{.fd = pipe_, .events = POLLIN, .revents = 0};
    for (int64_t waits = 0; waits * kWaitMilliseconds < seconds * 1000; ++waits) {
      if (poll(&request, 1, kWaitMilliseconds) > 0) {
        return true;
      }
    }
    return false;
  }

  /// The messages that have arrived, or nothing once the child has ended.
  std::optional<std::vector<Message>> read_messages() {
    std::array<char, BUFSIZ> bytes{};
    const ssize_t count = read(pipe_, bytes.data(), bytes.size());
    if (count <= 0) {
      return std::nullopt;
    }

    // Waking for each message would cost as much as a small case does.
    if (std::cmp_less(count, bytes.size())) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }

    std::vector<Message> messages;
    for (const char byte : std::string_view(bytes.data(), count)) {
      if (byte == kMessageEnd) {
        messages.push_back(std::exchange(partial_, {}));
      } else if (byte == kFieldEnd) {
        partial_.push_back(std::exchange(field_, {}));
      } else {
        field_ += byte;
      }
    }
    return messages;
  }

  /// Ends the child if it still runs, and returns its status.
  int stop() {
    int status = 0;
    kill(id_, SIGKILL);
    waitpid(std::exchange(id_, 0), &status, 0);
    return status;
  }

 private:
  pid_t id_ = 0;
  int pipe_ = -1;
  Message partial_;
  std::string field_;
};

std::string describe_death(int status) {
  return WIFSIGNALED(status)
             ? fmt::format("it dies of signal {} ({})", WTERMSIG(status),
                           strsignal(WTERMSIG(status)))
             : fmt::format("it ends the process, with status {}", WEXITSTATUS(status));
}

}  // namespace

Ending run_in_child(const std::function<void(const Send&)>& work, const Send& receive,
                    double seconds) {
  Child child(work);
  while (child.stirs_within(seconds)) {
    const std::optional<std::vector<Message>> messages = child.read_messages();
    if (!messages) {
      return {Ending::Kind::crashed, describe_death(child.stop())};
    }

    for (const Message& message : *messages) {
      if (message.at(0) == kThrew) {
        throw std::runtime_error(message.at(1));
      }
      if (message.at(0) == kReturned) {
        return {};
      }
      receive(message);
    }
  }
  return {Ending::Kind::hung, fmt::format("it does not end within {} s", seconds)};
}

}  // namespace tenon::opctl::check
