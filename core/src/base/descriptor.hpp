#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <string_view>

namespace tenon::detail {

/// Throws the error "cannot ACTION FILE", with the system's reason.
[[noreturn]] void fail_on(const std::filesystem::path& file, std::string_view action,
                          int number = errno);

/// Rejects a path that the system would cut short.
void check_path(const std::filesystem::path& file);

/// An open file. Its errors cite `path`.
class Descriptor {
 public:
  /// Takes over what a system call gave, or reports that `action` failed.
  Descriptor(int number, std::filesystem::path path, std::string_view action);
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  /// A file that lives in memory alone.
  static Descriptor scratch(const std::filesystem::path& path);

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] struct stat status() const;

  void read(uint64_t offset, void* buffer, uint64_t bytes) const;
  void write(uint64_t offset, const void* buffer, uint64_t bytes) const;

  /// Copies from its position to its end.
  void drain_into(const Descriptor& sink) const;

 private:
  int number_;
  std::filesystem::path path_;
};

inline bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace tenon::detail
