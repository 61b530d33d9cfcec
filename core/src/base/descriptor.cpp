#include "base/descriptor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "base/raise.hpp"
#include "base/strings.hpp"

namespace tenon::detail {
namespace {

/// Calls `transfer(done)`, a read or write of what is left, until all `bytes` are through.
template <typename Transfer>
void transfer_all(const Descriptor& file, std::string_view action, uint64_t bytes,
                  const Transfer& transfer) {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t count = transfer(done);
    if (count == 0) {
      raise(ErrorCode::io, "cannot {} {}: it was cut short meanwhile", action,
            quote(file.path().string()));
    }
    if (count < 0 && errno != EINTR) {
      fail_on(file.path(), action);
    }
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace

void fail_on(const std::filesystem::path& file, std::string_view action, int number) {
  raise(ErrorCode::io, "cannot {} {}: {}", action, quote(file.string()),
        std::generic_category().message(number));
}

void check_path(const std::filesystem::path& file) {
  if (file.native().find('\0') != std::string::npos) {
    reject("the path {} holds a NUL", quote(file.string()));
  }
}

Descriptor::Descriptor(int number, std::filesystem::path path, std::string_view action)
    : number_(number), path_(std::move(path)) {
  if (number < 0) {
    fail_on(path_, action);
  }
}

Descriptor::Descriptor(Descriptor&& other) noexcept
    : number_(std::exchange(other.number_, -1)), path_(std::move(other.path_)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(path_, other.path_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    ::close(number_);
  }
}

Descriptor Descriptor::scratch(const std::filesystem::path& path) {
  return {::memfd_create("tenon", MFD_CLOEXEC), path, "buffer"};
}

struct stat Descriptor::status() const {
  struct stat result{};
  if (::fstat(number_, &result) != 0) {
    fail_on(path_, "read");
  }
  return result;
}

void Descriptor::read(uint64_t offset, void* buffer, uint64_t bytes) const {
  transfer_all(*this, "read", bytes, [&](uint64_t done) {
    return ::pread(number_, static_cast<char*>(buffer) + done, bytes - done,
                   static_cast<off_t>(offset + done));
  });
}

void Descriptor::write(uint64_t offset, const void* buffer, uint64_t bytes) const {
  transfer_all(*this, "write", bytes, [&](uint64_t done) {
    return ::pwrite(number_, static_cast<const char*>(buffer) + done, bytes - done,
                    static_cast<off_t>(offset + done));
  });
}

void Descriptor::drain_into(const Descriptor& sink) const {
  std::vector<char> buffer(size_t{1} << 16U);
  for (ssize_t count = 0; (count = ::read(number_, buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno != EINTR) {
      fail_on(path_, "read");
    }
    transfer_all(sink, "write", std::max<ssize_t>(count, 0), [&](uint64_t done) {
      return ::write(sink.number_, buffer.data() + done, count - done);
    });
  }
}

}  // namespace tenon::detail
