#pragma once

#include <zip.h>

#include <cstdint>
#include <exception>
#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <tenon/format.hpp>

namespace tenon::numpy {

using namespace sdk;

/// A zip archive in one of the host's streams.
class Archive {
 public:
  enum class Access : uint8_t { read, write };

  /// A file in the archive, to be read from its start.
  struct Member {
    uint64_t length;
    std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file;
  };

  Archive(Stream stream, Access access);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive() = default;

  [[nodiscard]] int64_t member_count() const;

  [[nodiscard]] std::string name_of(int64_t index) const;

  /// Opens a member, whose length is one that the stream's bytes can expand to.
  [[nodiscard]] Member open(int64_t index) const;

  void read(const Member& member, void* buffer, uint64_t bytes) const;

  /// Reads to the member's end, where its checksum is verified.
  void verify(const Member& member) const;

  /// Adds an uncompressed member of `head` and then `body`, which must last until `commit`.
  /// A name that would be read back as another is rejected.
  void add(const std::string& name, std::string head, std::span<std::byte> body);

  /// Writes all that was added.
  void commit();

 private:
  static zip_int64_t on_command(void* self, void* data, zip_uint64_t length,
                                zip_source_cmd_t command) noexcept;
  zip_int64_t perform(void* data, zip_uint64_t length, zip_source_cmd_t command);

  void check(bool succeeded, zip_error_t* error) const;

  Stream stream_;
  Access access_;
  uint64_t position_ = 0;
  zip_error_t stream_error_{};
  std::exception_ptr stream_failure_;  ///< Waits here, as it may not unwind through libzip.
  std::forward_list<std::string> heads_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
};

}  // namespace tenon::numpy
