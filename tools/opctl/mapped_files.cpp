#include "opctl/mapped_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace tenon::opctl {
namespace {

/// A file up to this size is copied in about a hundredth of a second.
constexpr off_t kMostCopiedBytes = off_t{32} << 20;

/// It stays open, as renaming or deleting it does no harm.
struct WatchedFile {
  int descriptor;
  struct stat first;
  std::string complaint;

  [[nodiscard]] bool has_changed() const {
    struct stat now{};
    return ::fstat(descriptor, &now) != 0 || now.st_size != first.st_size ||
           now.st_mtim.tv_sec != first.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != first.st_mtim.tv_nsec;
  }
};

std::vector<WatchedFile> watched_files;

/// Reading a mapped page that its file no longer has raises SIGBUS, perhaps on several threads.
void on_bus_error(int number) {
  const auto changed = std::ranges::find_if(watched_files, &WatchedFile::has_changed);
  if (changed == watched_files.end()) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }

  static std::atomic_flag is_reported;
  while (is_reported.test_and_set()) {
    ::pause();
  }
  for (const std::string_view part : {"error: ", changed->complaint.c_str(), "\n"}) {
    std::ignore = ::write(STDERR_FILENO, part.data(), part.size());
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

bool watch_if_large(const std::filesystem::path& file) {
  // The rest are copied, so that descriptors are left for other uses.
  constexpr size_t kMostWatched = 256;
  struct stat status{};
  if (watched_files.size() == kMostWatched || ::stat(file.c_str(), &status) != 0 ||
      status.st_size <= kMostCopiedBytes) {
    return false;
  }

  const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return false;
  }
  watched_files.push_back(
      {.descriptor = descriptor,
       .first = status,
       .complaint = fmt::format("'{}' was changed while its weights were in use",
                                printable(file.string()))});
  std::signal(SIGBUS, on_bus_error);
  return true;
}

void check_mapped_files() {
  const auto changed = std::ranges::find_if(watched_files, &WatchedFile::has_changed);
  if (changed != watched_files.end()) {
    throw Error(ErrorCode::io, changed->complaint);
  }
}

NamedTensors apart_from_mapped_files(const NamedTensors& outputs) {
  if (watched_files.empty()) {
    return outputs;
  }

  // An output may be a view of a weight.
  NamedTensors copies;
  for (const auto& [name, tensor] : outputs) {
    copies.add(name, tensor.clone());
  }
  check_mapped_files();
  return copies;
}

}  // namespace tenon::opctl
