// The zip archive of MXNet 2: a member for each dense array, and a folder for each sparse one.

#include <map>
#include <memory>

#include "arrays.hpp"
#include "npy/archive.hpp"
#include "npy/elements.hpp"

namespace tenon::mxnet {
namespace {

using numpy::Archive;

/// The archive, and the place of each member by its name without ".npy".
struct Members {
  Members(const ReadContext& ctx, Stream file)
      : archive(file, Archive::Access::read), builder(ctx.raw_builder()) {}

  Archive archive;
  ImportBuilder builder;
  std::map<std::string, int64_t> places;

  [[nodiscard]] Value load(const std::string& key, const std::string& name) const {
    require(places.contains(key), "the archive lacks '", key, ".npy'");
    return numpy::read_member(builder, archive, places.at(key), name);
  }

  /// Only CSR has the starts of rows, so the member that names the format, whose header is
  /// malformed, need not be read.
  [[nodiscard]] Value load_sparse(const std::string& folder, const std::string& name) const {
    const auto part = [&](const char* member) { return load(folder + member, ""); };
    const TensorView values = part("/data").read();
    const TensorView indices = part("/indices").read();
    const Value sizes = part("/shape");
    require(kIntegers.contains(sizes.dtype()), "the shape of '", folder, "' is not of integers");

    Shape shape;
    shape.append(sizes.integers());
    const Port port{.name = name, .dtype = values.dtype(), .shape = shape};
    return add_densified(builder, port,
                         places.contains(folder + "/indptr")
                             ? SparseParts{values, part("/indptr").read(), indices}
                             : SparseParts{values, indices, std::nullopt});
  }
};

}  // namespace

std::vector<StoredArray> list_members(const ReadContext& ctx, Stream file) {
  const auto members = std::make_shared<Members>(ctx, file);

  std::vector<std::string> keys;
  for (int64_t place = 0; place < members->archive.member_count(); ++place) {
    const std::string name = members->archive.name_of(place);
    if (!name.ends_with('/')) {
      members->places[keys.emplace_back(numpy::array_name(name))] = place;
    }
  }

  std::vector<StoredArray> arrays;
  for (const std::string& key : keys) {
    const std::string folder = key.substr(0, key.rfind('/'));
    if (folder == key || !members->places.contains(folder + "/format")) {
      arrays.push_back(
          {key, [members, key](const std::string& as) { return members->load(key, as); }});
    } else if (key == folder + "/format") {
      arrays.push_back({folder, [members, folder](const std::string& as) {
                          return members->load_sparse(folder, as);
                        }});
    }
  }
  return arrays;
}

}  // namespace tenon::mxnet
