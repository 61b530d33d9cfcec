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

constexpr uint64_t kSignatureBytes = 4;

/// An archive starts with its first member or, if it has none, with its end record.
bool is_zip(std::string_view head) {
  return head.starts_with("PK\3\4") || head.starts_with("PK\5\6");
}

void read_npz(ReadContext& ctx) {
  const Stream source = ctx.source();
  require(is_zip(source.read(0, std::min(kSignatureBytes, source.length()))),
          "not a NumPy archive: it does not start as a zip file does");

  const Archive archive(source, Archive::Access::read);
  for (int64_t index = 0; index < archive.member_count(); ++index) {
    ctx.check_cancelled();
    const std::string member = archive.name_of(index);
    const bool is_folder = member.ends_with('/');
    if (is_folder) {
      continue;
    }

    const std::string name = array_name(member);
    try {
      ctx.add_output({.name = name}, read_member(ctx, archive, index, name));
    } catch (const NotATensor& failure) {
      ctx.leave_out(name, failure);
    }
  }
}

/// Slashes stay, even a first one: exporters name values so, and unpackers drop it.
std::string member_for(std::string_view name) {
  require(!name.empty(), "a tensor in an archive needs a name");

  std::string path = to_text('/', name, '/');
  std::ranges::replace(path, '\\', '/');
  require(path.find("/../") == std::string::npos, "a tensor in an archive cannot be named '", name,
          "', as '..' leads out of the folder that it is unpacked in");
  return to_text(name, kMemberSuffix);
}

void write_npz(WriteContext& ctx) {
  Archive archive(ctx.sink(), Archive::Access::write);
  for (int index = 0; index < ctx.count(); ++index) {
    const TensorView tensor = ctx.tensor(index);
    archive.add(member_for(ctx.name(index)), header_of(tensor),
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
