#include <algorithm>
#include <tenon/core/pieces.hpp>
#include <vector>

#include "base/access.hpp"
#include "io/formats.hpp"

namespace tenon {
namespace {

using Pieces = std::span<const std::span<const std::byte>>;

class PiecedStream final : public detail::Stream {
 public:
  PiecedStream(Pieces pieces, const std::string& name) : Stream(name, 0), pieces_(pieces) {
    for (const std::span<const std::byte> piece : pieces) {
      ends_.push_back(length += piece.size());
    }
  }

 private:
  void read_checked(uint64_t offset, void* buffer, uint64_t bytes) override {
    auto* target = static_cast<std::byte*>(buffer);
    const uint64_t end = offset + bytes;
    for (size_t index = std::ranges::upper_bound(ends_, offset) - ends_.begin(); offset < end;
         ++index) {
      const std::span<const std::byte> rest = pieces_[index].last(ends_[index] - offset);
      const uint64_t count = std::min<uint64_t>(rest.size(), end - offset);
      target = std::copy_n(rest.begin(), count, target);
      offset += count;
    }
  }

  Pieces pieces_;
  std::vector<uint64_t> ends_;
};

}  // namespace

Graph read_graph(const Runtime& runtime, Pieces pieces, const std::string& name) {
  PiecedStream source(pieces, name);
  return detail::read_graph(detail::Access::state(runtime), source, nullptr);
}

}  // namespace tenon
