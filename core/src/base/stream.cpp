#include "base/stream.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/raise.hpp"
#include "base/strings.hpp"

namespace tenon::detail {
namespace {

class MemoryStream final : public Stream {
 public:
  MemoryStream(std::span<const std::byte> bytes, const std::string& name)
      : Stream(name, bytes.size()), bytes_(bytes) {}

 private:
  void read_checked(uint64_t offset, void* buffer, uint64_t bytes) override {
    std::memcpy(buffer, bytes_.data() + offset, bytes);
  }

  std::span<const std::byte> bytes_;
};

}  // namespace

Stream::Stream(std::string name, uint64_t length)
    : TenonStream{.struct_size = sizeof(TenonStream), .reserved = 0, .name = "", .length = length},
      name_(std::move(name)) {
  TenonStream::name = name_.c_str();
}

Stream& Stream::of(TenonStream* stream) {
  if (stream == nullptr) {
    blame_plugin("it uses a stream that is null");
  }
  return *static_cast<Stream*>(stream);
}

void Stream::check_range(uint64_t offset, uint64_t bytes) const {
  if (offset > length || bytes > length - offset) {
    reject("{} is cut short: it has {} bytes, and {} are needed at offset {}",
           quote(std::filesystem::path(name_).filename().string()), length, bytes, offset);
  }
}

void Stream::check_fetched() {
  constexpr std::string_view kPointer = "version https://git-lfs";
  std::string head(std::min<uint64_t>(length, kPointer.size()), '\0');
  read(0, head.data(), head.size());
  if (head == kPointer) {
    reject("{} is only a Git LFS pointer: fetch the file with `git lfs pull`", quote(name_));
  }
}

void Stream::read(uint64_t offset, void* buffer, uint64_t bytes) {
  check_range(offset, bytes);
  if (bytes > 0) {
    read_checked(offset, buffer, bytes);
  }
}

std::string Stream::read_all() {
  std::string bytes(length, '\0');
  read(0, bytes.data(), length);
  return bytes;
}

void Stream::write(uint64_t offset, const void* buffer, uint64_t bytes) {
  if (offset > length) {
    blame_plugin("it writes at offset {}, beyond the length of {}", offset, length);
  }
  write_checked(offset, buffer, bytes);
  length = std::max(length, offset + bytes);
}

void Stream::write_checked(uint64_t /*offset*/, const void* /*buffer*/, uint64_t /*bytes*/) {
  blame_plugin("it writes to a stream that is for reading");
}

std::unique_ptr<Stream> Stream::open_sibling(const std::string& relative_path) const {
  reject("it needs the file {}, but was not read from a folder", quote(relative_path));
}

std::unique_ptr<Stream> open_memory(std::span<const std::byte> bytes, const std::string& name) {
  auto stream = std::make_unique<MemoryStream>(bytes, name);
  stream->check_fetched();
  return stream;
}

}  // namespace tenon::detail
