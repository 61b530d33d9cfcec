#pragma once

#include <tenon/abi.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace tenon::detail {

/// Bytes that a format reads or writes.
class Stream : public TenonStream {
 public:
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  static Stream& of(TenonStream* stream);

  /// Rejects a range that is not all there.
  void check_range(uint64_t offset, uint64_t bytes) const;

  /// Rejects the pointer that Git LFS leaves in the place of a file that it has not fetched.
  void check_fetched();

  /// Many threads may read at once.
  void read(uint64_t offset, void* buffer, uint64_t bytes);
  [[nodiscard]] std::string read_all();
  void write(uint64_t offset, const void* buffer, uint64_t bytes);

  /// Opens a file in or below its folder, wherever links lead. Any other path is rejected.
  [[nodiscard]] virtual std::unique_ptr<Stream> open_sibling(
      const std::string& relative_path) const;

  /// All of its bytes, read-only, if it is a mapped file; otherwise null.
  [[nodiscard]] virtual std::shared_ptr<const std::byte> mapping() const { return nullptr; }

  /// Throws if a file was written to since it was opened, so that what was read may be a mix.
  virtual void check_unchanged() const {}

  /// Makes what was written the file's contents, all at once.
  virtual void commit() {}

 protected:
  Stream(std::string name, uint64_t length);

 private:
  virtual void read_checked(uint64_t offset, void* buffer, uint64_t bytes) = 0;
  virtual void write_checked(uint64_t offset, const void* buffer, uint64_t bytes);

  std::string name_;
};

/// It borrows the bytes.
std::unique_ptr<Stream> open_memory(std::span<const std::byte> bytes, const std::string& name);

using MayMap = std::function<bool(const std::filesystem::path&)>;

/// A pipe is read whole. It and its siblings are also mapped, where `may_map` and the system allow.
std::unique_ptr<Stream> open_file(const std::filesystem::path& file, const MayMap& may_map = {});

/// Until it is committed, an old file stays as it was.
std::unique_ptr<Stream> create_file(const std::filesystem::path& file);

}  // namespace tenon::detail
