// The streams that write files. A plain file is replaced by a draft, all at once.
//
// A draft has no name while it is written, so it ends with its process, however that ends. It needs
// one for the moment of replacing an old file, and throughout where a file system has no unnamed
// files. Its writer holds a lock on it, so the next to write that file can tell a leftover.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <functional>
#include <optional>
#include <system_error>
#include <utility>

#include "base/descriptor.hpp"
#include "base/raise.hpp"
#include "base/stream.hpp"

namespace tenon::detail {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kEveryone = 0666;

bool try_lock(const Descriptor& file) { return ::flock(file.number(), LOCK_EX | LOCK_NB) == 0; }

bool has_name(const Descriptor& file, const fs::path& name) {
  struct stat named{};
  return ::lstat(name.c_str(), &named) == 0 && is_same_file(named, file.status());
}

void remove_if_left_over(const fs::path& draft) {
  const int number = ::open(draft.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (number < 0) {
    return;
  }

  const Descriptor file(number, draft, "remove");
  if (try_lock(file) && has_name(file, draft)) {
    ::unlink(draft.c_str());
  }
}

/// Offers `take` the names for a draft of `target`, until it finds one free.
fs::path take_draft_name(const fs::path& target, const std::function<bool(const fs::path&)>& take) {
  for (int attempt = 0;; ++attempt) {
    fs::path draft = target;
    draft.replace_filename(
        format(".tenon-{:x}-{}.part", fs::hash_value(target.filename()), attempt));
    remove_if_left_over(draft);
    if (take(draft)) {
      return draft;
    }
  }
}

/// Where links lead, whether or not a file is there yet.
fs::path behind_links(const fs::path& file) {
  constexpr int kMostLinks = 40;
  fs::path target = file;
  for (int link = 0; link < kMostLinks; ++link) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(target, no_link);
    if (no_link) {
      return target;
    }
    target = target.parent_path() / next;
  }
  fail_on(file, "write", ELOOP);
}

class FileSink : public Stream {
 protected:
  explicit FileSink(const fs::path& file) : Stream(file.string(), 0) {}

  std::optional<Descriptor> draft_;

 private:
  void read_checked(uint64_t offset, void* buffer, uint64_t bytes) override {
    draft_->read(offset, buffer, bytes);
  }

  void write_checked(uint64_t offset, const void* buffer, uint64_t bytes) override {
    draft_->write(offset, buffer, bytes);
  }
};

/// For a pipe, a device or a file that has no name, which gets nothing until all is there.
class BufferedSink final : public FileSink {
 public:
  explicit BufferedSink(const fs::path& file) : FileSink(file) {
    draft_ = Descriptor::scratch(file);
  }

  void commit() override {
    draft_->drain_into({::open(name, O_WRONLY | O_TRUNC | O_CLOEXEC), name, "write"});
  }
};

class ReplacingSink final : public FileSink {
 public:
  explicit ReplacingSink(const fs::path& file) : FileSink(file), target_(behind_links(file)) {
    if (!open_unnamed()) {
      draft_name_ = take_draft_name(target_, [this](const fs::path& as) { return open_as(as); });
    }
  }

  ~ReplacingSink() override {
    if (!draft_name_.empty()) {
      ::unlink(draft_name_.c_str());
    }
  }

  void set_permissions(mode_t mode) const { ::fchmod(draft_->number(), mode & ALLPERMS); }

  void commit() override {
    if (::fsync(draft_->number()) != 0) {
      fail_on(name, "write");
    }
    if (draft_name_.empty()) {
      if (link_as(target_)) {
        return;
      }
      draft_name_ = take_draft_name(target_, [this](const fs::path& as) { return link_as(as); });
    }

    if (::rename(draft_name_.c_str(), target_.c_str()) != 0) {
      fail_on(name, "write");
    }
    draft_name_.clear();
  }

 private:
  /// The only way to an unnamed file that needs no privilege.
  [[nodiscard]] std::string path_in_proc() const {
    return format("/proc/thread-self/fd/{}", draft_->number());
  }

  bool open_unnamed() {
    const fs::path folder = target_.parent_path() / ".";
    const int number = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kEveryone);
    if (number < 0) {
      return false;
    }

    try_lock(draft_.emplace(number, name, "write"));
    return ::access(path_in_proc().c_str(), F_OK) == 0;
  }

  /// Whether the name was free.
  bool open_as(const fs::path& draft) {
    const int number = ::open(draft.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kEveryone);
    if (number < 0 && errno == EEXIST) {
      return false;
    }
    draft_ = Descriptor(number, name, "write");

    // Until it is locked, another writer may take it for a leftover.
    return (try_lock(*draft_) || errno != EWOULDBLOCK) && has_name(*draft_, draft);
  }

  /// Whether the name was free.
  [[nodiscard]] bool link_as(const fs::path& file) const {
    const std::string draft = path_in_proc();
    if (::linkat(AT_FDCWD, draft.c_str(), AT_FDCWD, file.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      return true;
    }
    if (errno != EEXIST) {
      fail_on(name, "write");
    }
    return false;
  }

  fs::path target_;
  fs::path draft_name_;
};

}  // namespace

std::unique_ptr<Stream> create_file(const fs::path& file) {
  check_path(file);
  struct stat old{};
  if (::stat(file.c_str(), &old) != 0) {
    return std::make_unique<ReplacingSink>(file);
  }
  // A file that another writer has just replaced has no links either, but its name lives on.
  const bool is_unnamed = old.st_nlink == 0 && ::access(behind_links(file).c_str(), F_OK) != 0;
  if (!S_ISREG(old.st_mode) || is_unnamed) {
    return std::make_unique<BufferedSink>(file);
  }
  if (::access(file.c_str(), W_OK) != 0) {
    fail_on(file, "write");
  }

  auto sink = std::make_unique<ReplacingSink>(file);
  sink->set_permissions(old.st_mode);
  return sink;
}

}  // namespace tenon::detail
