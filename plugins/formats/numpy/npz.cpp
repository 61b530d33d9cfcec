#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/format.hpp>

#include "npy/archive.hpp"
#include "npy/elements.hpp"
#include "npy/header.hpp"

namespace tenon::numpy {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";
constexpr uint64_t kSignatureBytes = 4;

/// An archive starts with its first member or, if it has none, with its end record.
bool is_zip(std::string_view head) {
  return head.starts_with("PK\3\4") || head.starts_with("PK\5\6");
}

void read_member(ReadContext& ctx, const Archive& archive, const Archive::Member& member) {
  std::string name = member.name;
  if (name.ends_with(kMemberSuffix)) {
    name.resize(name.size() - kMemberSuffix.size());
  }

  const ReadNext read = [&](void* buffer, uint64_t bytes) { archive.read(member, buffer, bytes); };
  try {
    const Header header = read_header(read, member.length);
    const Port port = port_of(name, header);
    const Value value = read_elements(ctx, port, header, read);
    archive.verify(member);
    ctx.add_output(port, value);
  } catch (const Failure& failure) {
    throw Failure(failure.status(), to_text("'", name, "': ", failure.what()));
  }
}

void read_npz(ReadContext& ctx) {
  const Stream source = ctx.source();
  require(is_zip(source.read(0, std::min(kSignatureBytes, source.length()))),
          "not a NumPy archive: it does not start as a zip file does");

  const Archive archive(source, Archive::Access::read);
  for (int64_t index = 0; index < archive.member_count(); ++index) {
    ctx.check_cancelled();
    const Archive::Member member = archive.open(index);
    const bool is_folder = member.name.ends_with('/');
    if (!is_folder) {
      read_member(ctx, archive, member);
    }
  }
}

void write_npz(WriteContext& ctx) {
  Archive archive(ctx.sink(), Archive::Access::write);
  for (int index = 0; index < ctx.count(); ++index) {
    const TensorView tensor = ctx.tensor(index);
    archive.add(to_text(ctx.name(index), kMemberSuffix), header_of(tensor),
                {tensor.data(), static_cast<size_t>(tensor.bytes())});
  }
  archive.commit();
}

}  // namespace

TENON_REGISTER(plugin) {
  add_format(plugin, {.name = "npz",
                      .extensions = ".npz",
                      .probe = is_zip,
                      .read_tensors = read_npz,
                      .write_tensors = write_npz});
}

}  // namespace tenon::numpy
