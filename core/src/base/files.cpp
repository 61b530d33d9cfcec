// The streams that read files.

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <system_error>
#include <utility>

#include "base/descriptor.hpp"
#include "base/raise.hpp"
#include "base/stream.hpp"
#include "base/strings.hpp"

namespace tenon::detail {
namespace {

namespace fs = std::filesystem;

/// A pipe is copied to a file in memory.
Descriptor open_for_reading(const fs::path& file) {
  check_path(file);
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

/// Null if the file cannot be mapped, or too many are.
std::shared_ptr<const std::byte> try_to_map(const Descriptor& file, uint64_t length) {
  // A quarter of what Linux allows a process by default, as its heap needs mappings too.
  constexpr int kMostMappings = 16384;
  static std::atomic<int> mappings = 0;
  if (mappings >= kMostMappings) {
    return nullptr;
  }

  void* start = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) {
    return nullptr;
  }
  ++mappings;
  return {static_cast<std::byte*>(start), [length](std::byte* first) {
            ::munmap(first, length);
            --mappings;
          }};
}

/// Both paths are canonical.
bool lies_in(const fs::path& folder, const fs::path& file) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// A file that is a link has two folders: the link's, and that of the file behind it.
fs::path find_sibling(const fs::path& file, const std::string& relative) {
  std::error_code error;
  const fs::path real_folder = fs::canonical(file, error).parent_path();
  const fs::path folder = fs::canonical(fs::absolute(file).parent_path(), error);
  const bool is_beside_link = real_folder.empty() || fs::exists(folder / relative, error);
  fs::path target = fs::weakly_canonical((is_beside_link ? folder : real_folder) / relative, error);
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
  return target;
}

class FileSource final : public Stream {
 public:
  FileSource(const fs::path& file, MayMap may_map)
      : Stream(file.string(), 0), may_map_(std::move(may_map)) {
    const Descriptor& opened = kept_open_.emplace(open_for_reading(file));
    first_status_ = opened.status();
    length = first_status_.st_size;
    check_fetched();
    mapping_ = may_map_ && may_map_(file) ? try_to_map(opened, length) : nullptr;
  }

  /// A model may have more siblings than a process has descriptors, so none is kept open.
  [[nodiscard]] std::unique_ptr<Stream> open_sibling(const std::string& relative) const override {
    auto sibling = std::make_unique<FileSource>(find_sibling(name, relative), may_map_);
    sibling->kept_open_.reset();
    return sibling;
  }

  [[nodiscard]] std::shared_ptr<const std::byte> mapping() const override { return mapping_; }

  void check_unchanged() const override {
    if (kept_open_) {
      check_status(*kept_open_);
    }
  }

 private:
  void read_checked(uint64_t offset, void* buffer, uint64_t bytes) override {
    if (kept_open_) {
      kept_open_->read(offset, buffer, bytes);
      return;
    }

    const Descriptor file = open_for_reading(name);
    file.read(offset, buffer, bytes);
    check_status(file);
  }

  void check_status(const Descriptor& file) const {
    const struct stat now = file.status();
    if (!is_same_file(now, first_status_) || now.st_size != first_status_.st_size ||
        now.st_mtim.tv_sec != first_status_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != first_status_.st_mtim.tv_nsec) {
      raise(ErrorCode::io, "cannot read {}: it was changed meanwhile", quote(name));
    }
  }

  MayMap may_map_;
  std::optional<Descriptor> kept_open_;
  struct stat first_status_{};
  std::shared_ptr<const std::byte> mapping_;
};

}  // namespace

std::unique_ptr<Stream> open_file(const fs::path& file, const MayMap& may_map) {
  return std::make_unique<FileSource>(file, may_map);
}

}  // namespace tenon::detail
