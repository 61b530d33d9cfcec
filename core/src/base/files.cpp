// The streams that are files.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "base/raise.hpp"
#include "base/stream.hpp"
#include "base/strings.hpp"

namespace tenon::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_on(const fs::path& file, std::string_view action, int number = errno) {
  raise(ErrorCode::io, "cannot {} {}: {}", action, quote(file.string()),
        std::generic_category().message(number));
}

/// An open file. Its errors cite `path`.
class Descriptor {
 public:
  Descriptor(int number, fs::path path, std::string_view action)
      : number_(number), path_(std::move(path)) {
    if (number < 0) {
      fail_on(path_, action);
    }
  }

  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), path_(std::move(other.path_)) {}

  ~Descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  /// A file that lives in memory alone.
  static Descriptor scratch(const fs::path& path) {
    return {::memfd_create("tenon", MFD_CLOEXEC), path, "buffer"};
  }

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] const fs::path& path() const { return path_; }

  [[nodiscard]] struct stat status() const {
    struct stat result{};
    if (::fstat(number_, &result) != 0) {
      fail_on(path_, "read");
    }
    return result;
  }

  /// Calls `transfer(done)`, a read or write of what is left, until all `bytes` are through.
  template <typename Transfer>
  void repeat(std::string_view action, uint64_t bytes, const Transfer& transfer) const {
    for (uint64_t done = 0; done < bytes;) {
      const ssize_t count = transfer(done);
      if (count == 0 || (count < 0 && errno != EINTR)) {
        fail_on(path_, action, count == 0 ? ENODATA : errno);
      }
      done += std::max<ssize_t>(count, 0);
    }
  }

  /// Copies from its position to its end.
  void drain_into(const Descriptor& sink) const {
    std::vector<char> buffer(size_t{1} << 16U);
    for (ssize_t count = 0; (count = ::read(number_, buffer.data(), buffer.size())) != 0;) {
      if (count < 0 && errno != EINTR) {
        fail_on(path_, "read");
      }
      sink.repeat("write", std::max<ssize_t>(count, 0), [&](uint64_t done) {
        return ::write(sink.number_, buffer.data() + done, count - done);
      });
    }
  }

 private:
  int number_;
  fs::path path_;
};

/// Both paths are canonical.
bool lies_in(const fs::path& folder, const fs::path& file) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

class FileStream : public Stream {
 public:
  explicit FileStream(Descriptor file)
      : Stream(file.path().string(), file.status().st_size), file_(std::move(file)) {}

  /// A file that is a link has two folders: the link's, and that of the file behind it.
  [[nodiscard]] std::unique_ptr<Stream> open_sibling(const std::string& relative) const override {
    std::error_code error;
    const fs::path real_folder = fs::canonical(file_.path(), error).parent_path();
    const fs::path folder = fs::canonical(fs::absolute(file_.path()).parent_path(), error);
    const bool is_beside_link = real_folder.empty() || fs::exists(folder / relative, error);
    const fs::path target =
        fs::weakly_canonical((is_beside_link ? folder : real_folder) / relative, error);
    if (error) {
      fail_on(relative, "read", error.value());
    }
    if (fs::path(relative).is_absolute() ||
        !(lies_in(folder, target) || lies_in(real_folder, target))) {
      reject("it refers to {}, which leads outside its folder, to {}", quote(relative),
             quote(target.string()));
    }
    if (fs::exists(target, error) && !fs::is_regular_file(target, error)) {
      reject("it refers to {}, which is not a plain file", quote(relative));
    }
    return is_mapped_ ? map_file(target) : open_file(target);
  }

  void map() {
    is_mapped_ = true;
    void* start = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file_.number(), 0);
    if (start != MAP_FAILED) {
      mapping_.reset(static_cast<std::byte*>(start),
                     [bytes = length](std::byte* first) { ::munmap(first, bytes); });
    }
  }

  [[nodiscard]] std::shared_ptr<const std::byte> mapping() const override { return mapping_; }

 protected:
  Descriptor file_;

 private:
  void read_checked(uint64_t offset, void* buffer, uint64_t bytes) override {
    file_.repeat("read", bytes, [&](uint64_t done) {
      return ::pread(file_.number(), static_cast<char*>(buffer) + done, bytes - done,
                     static_cast<off_t>(offset + done));
    });
  }

  bool is_mapped_ = false;
  std::shared_ptr<const std::byte> mapping_;
};

/// Writes beside its target and then renames, or for a pipe or device writes to memory first.
class FileSink final : public FileStream {
 public:
  FileSink(Descriptor file, fs::path draft, fs::path target)
      : FileStream(std::move(file)), draft_(std::move(draft)), target_(std::move(target)) {}

  ~FileSink() override {
    if (!draft_.empty()) {
      ::unlink(draft_.c_str());
    }
  }

  void commit() override {
    if (draft_.empty()) {
      file_.drain_into({::open(target_.c_str(), O_WRONLY | O_CLOEXEC), file_.path(), "write"});
    } else if (::fsync(file_.number()) != 0 || ::rename(draft_.c_str(), target_.c_str()) != 0) {
      fail_on(file_.path(), "write");
    }
    draft_.clear();
  }

 private:
  void write_checked(uint64_t offset, const void* buffer, uint64_t bytes) override {
    file_.repeat("write", bytes, [&](uint64_t done) {
      return ::pwrite(file_.number(), static_cast<const char*>(buffer) + done, bytes - done,
                      static_cast<off_t>(offset + done));
    });
  }

  fs::path draft_;
  fs::path target_;
};

/// A pipe is copied to a file in memory.
Descriptor open_for_reading(const fs::path& file) {
  Descriptor source(::open(file.c_str(), O_RDONLY | O_CLOEXEC), file, "read");
  const mode_t mode = source.status().st_mode;
  if (S_ISREG(mode)) {
    return source;
  }
  if (!S_ISFIFO(mode)) {
    raise(ErrorCode::io, "cannot read {}: it is {}", quote(file.string()),
          S_ISDIR(mode) ? "a folder" : "neither a file nor a pipe");
  }

  Descriptor copy = Descriptor::scratch(file);
  source.drain_into(copy);
  return copy;
}

}  // namespace

std::unique_ptr<Stream> open_file(const fs::path& file) {
  auto stream = std::make_unique<FileStream>(open_for_reading(file));
  stream->check_fetched();
  return stream;
}

std::unique_ptr<Stream> map_file(const fs::path& file) {
  auto stream = std::make_unique<FileStream>(open_for_reading(file));
  stream->check_fetched();
  stream->map();
  return stream;
}

std::unique_ptr<Stream> create_file(const fs::path& file) {
  struct stat old{};
  const bool exists = ::stat(file.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    return std::make_unique<FileSink>(Descriptor::scratch(file), "", file);
  }
  if (exists && ::access(file.c_str(), W_OK) != 0) {
    fail_on(file, "write");
  }

  // A link keeps pointing at its file, which is the one replaced.
  std::error_code ignored;
  const fs::path target = exists ? fs::canonical(file, ignored) : file;
  static std::atomic<int> serial = 0;
  const fs::path draft = target.parent_path() / format(".tenon-{}-{}.part", ::getpid(), serial++);

  constexpr mode_t kEveryone = 0666;
  Descriptor sink(::open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kEveryone), file,
                  "write");
  if (exists) {
    ::fchmod(sink.number(), old.st_mode & ALLPERMS);
  }
  return std::make_unique<FileSink>(std::move(sink), draft, target);
}

}  // namespace tenon::detail
