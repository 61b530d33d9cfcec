#include "npy/archive.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace tenon::numpy {
namespace {

/// Deflate spends at least 2 bits on a run of 258 bytes.
constexpr uint64_t kMaxDeflateRatio = 1032;

constexpr size_t kMaxNameBytes = UINT16_MAX;

/// 1 January 1980, the first day that zip can tell: equal tensors give equal files.
constexpr uint16_t kMemberDate = (1U << 5U) | 1U;

struct ZipError : zip_error_t {
  ZipError() : zip_error_t() { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

}  // namespace

Archive::Archive(Stream stream, Access access) : stream_(stream), access_(access) {
  ZipError error;
  zip_source_t* source = zip_source_function_create(on_command, this, &error);
  check(source != nullptr, &error);

  const int flags = access == Access::read ? ZIP_RDONLY : ZIP_CREATE | ZIP_TRUNCATE;
  zip_.reset(zip_open_from_source(source, flags, &error));
  if (!zip_) {
    zip_source_free(source);
  }
  check(zip_ != nullptr, &error);
}

int64_t Archive::member_count() const { return zip_get_num_entries(zip_.get(), 0); }

std::string Archive::name_of(int64_t index) const {
  const char* name = zip_get_name(zip_.get(), index, ZIP_FL_ENC_GUESS);
  check(name != nullptr, zip_get_error(zip_.get()));
  return name;
}

Archive::Member Archive::open(int64_t index) const {
  zip_stat_t stat;
  check(zip_stat_index(zip_.get(), index, 0, &stat) == 0, zip_get_error(zip_.get()));
  if (stat.comp_method != ZIP_CM_STORE && stat.comp_method != ZIP_CM_DEFLATE) {
    throw NotATensor(TENON_INVALID_INPUT, "it is compressed by a method that NumPy does not use");
  }

  const uint64_t ratio = stat.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio;
  require(stat.comp_size <= stream_.length() && stat.size / ratio <= stat.comp_size,
          "the archive is damaged: '", stat.name, "' claims ", stat.size,
          " bytes, which the file cannot hold");

  Member member{.length = stat.size, .file = {zip_fopen_index(zip_.get(), index, 0), zip_fclose}};
  check(member.file != nullptr, zip_get_error(zip_.get()));
  return member;
}

void Archive::read(const Member& member, void* buffer, uint64_t bytes) const {
  const zip_int64_t count = zip_fread(member.file.get(), buffer, bytes);
  check(count >= 0, zip_file_get_error(member.file.get()));
  require(std::cmp_equal(count, bytes), "the array is cut short");
}

void Archive::verify(const Member& member) const {
  std::array<char, 4096> rest;
  zip_int64_t count = 1;
  while (count > 0) {
    count = zip_fread(member.file.get(), rest.data(), rest.size());
  }
  check(count == 0, zip_file_get_error(member.file.get()));
}

void Archive::add(const std::string& name, std::string head, std::span<std::byte> body) {
  require(name.size() <= kMaxNameBytes, "a name of ", name.size(), " bytes exceeds the limit of ",
          kMaxNameBytes, " for a member of an archive");

  std::string& kept = heads_.emplace_front(std::move(head));
  const std::array<zip_buffer_fragment_t, 2> parts = {
      {{.data = reinterpret_cast<zip_uint8_t*>(kept.data()), .length = kept.size()},
       {.data = reinterpret_cast<zip_uint8_t*>(body.data()), .length = body.size()}}};

  zip_error_t* error = zip_get_error(zip_.get());
  zip_source_t* source = zip_source_buffer_fragment(zip_.get(), parts.data(), parts.size(), 0);
  check(source != nullptr, error);

  const zip_int64_t index = zip_file_add(zip_.get(), name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) {
    zip_source_free(source);
  }
  check(index >= 0, error);
  require(name_of(index) == name, "an archive cannot have the member '", name,
          "': a name must be UTF-8, without control characters");
  check(zip_set_file_compression(zip_.get(), index, ZIP_CM_STORE, 0) == 0, error);
  check(zip_file_set_dostime(zip_.get(), index, 0, kMemberDate, 0) == 0, error);
}

void Archive::commit() {
  zip_set_archive_flag(zip_.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);

  // Closing frees the archive only if it succeeds.
  zip_t* closing = zip_.release();
  if (zip_close(closing) != 0) {
    zip_.reset(closing);
    check(false, zip_get_error(closing));
  }
}

zip_int64_t Archive::on_command(void* self, void* data, zip_uint64_t length,
                                zip_source_cmd_t command) noexcept {
  auto& archive = *static_cast<Archive*>(self);
  try {
    return archive.perform(data, length, command);
  } catch (...) {
    archive.stream_failure_ = std::current_exception();
    zip_error_set(&archive.stream_error_, ZIP_ER_CANCELLED, 0);
    return -1;
  }
}

zip_int64_t Archive::perform(void* data, zip_uint64_t length, zip_source_cmd_t command) {
  switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return access_ == Access::read ? ZIP_SOURCE_SUPPORTS_SEEKABLE : ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
      static_cast<zip_stat_t*>(data)->size = stream_.length();
      static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_OPEN:
    case ZIP_SOURCE_BEGIN_WRITE:
      position_ = 0;
      return 0;
    case ZIP_SOURCE_READ:
      length = std::min(length, stream_.length() - position_);
      stream_.read(position_, data, length);
      position_ += length;
      return static_cast<zip_int64_t>(length);
    case ZIP_SOURCE_WRITE:
      stream_.write(position_, data, length);
      position_ += length;
      return static_cast<zip_int64_t>(length);
    case ZIP_SOURCE_SEEK:
    case ZIP_SOURCE_SEEK_WRITE: {
      const zip_int64_t target =
          zip_source_seek_compute_offset(position_, stream_.length(), data, length, &stream_error_);
      position_ = target < 0 ? position_ : target;
      return target < 0 ? -1 : 0;
    }
    case ZIP_SOURCE_TELL:
    case ZIP_SOURCE_TELL_WRITE:
      return static_cast<zip_int64_t>(position_);
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data(&stream_error_, data, length);
    default:
      // Closing, committing and rolling back are the host's work.
      return 0;
  }
}

void Archive::check(bool succeeded, zip_error_t* error) const {
  if (succeeded) {
    return;
  }
  if (stream_failure_) {
    std::rethrow_exception(stream_failure_);
  }
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) {
    throw std::bad_alloc();
  }

  const char* problem = access_ == Access::read ? "is cut short or damaged" : "cannot be written";
  fail("the archive ", problem, " (", zip_error_strerror(error), ")");
}

}  // namespace tenon::numpy
