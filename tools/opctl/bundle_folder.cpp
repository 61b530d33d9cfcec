#include "opctl/bundle_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <tenon/core/error.hpp>
#include <tenon/core/files.hpp>
#include <utility>

#include "opctl/binaries.hpp"

namespace tenon::opctl {
namespace {

namespace fs = std::filesystem;

constexpr const char* kReceiptFile = ".opctl-bundle";
constexpr const char* kReceiptHeading = "opctl bundle wrote these files, with these digests:";

/// Pairs of a path within the bundle and the digest of its contents.
using Receipt = std::set<std::pair<std::string, size_t>>;

size_t contents_digest(const std::string& bytes) { return std::hash<std::string>()(bytes); }

[[noreturn]] void refuse_to_replace(const fs::path& file) {
  throw Error(ErrorCode::io,
              fmt::format("'{}' is in the way, and is not as opctl bundle wrote it: move it, or "
                          "choose another folder",
                          file.string()));
}

bool is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

Receipt read_receipt(const fs::path& file) {
  if (!is_taken(file)) {
    return {};
  }

  if (!fs::is_regular_file(fs::symlink_status(file))) {
    refuse_to_replace(file);
  }
  std::ifstream lines(file);
  std::string line;
  if (!std::getline(lines, line) || line != kReceiptHeading) {
    refuse_to_replace(file);
  }

  Receipt receipt;
  for (size_t digest = 0; lines >> digest && std::getline(lines >> std::ws, line);) {
    const fs::path path = line;
    if (path.is_absolute() || std::count(path.begin(), path.end(), fs::path("..")) > 0) {
      refuse_to_replace(file);
    }
    receipt.emplace(line, digest);
  }
  return receipt;
}

void write_receipt(const fs::path& file, const Receipt& receipt) {
  std::string text = fmt::format("{}\n", kReceiptHeading);
  for (const auto& [path, digest] : receipt) {
    text += fmt::format("{} {}\n", digest, path);
  }
  write_file(file, text);
}

bool is_as_written(const fs::path& folder, const std::string& path, const Receipt& receipt) {
  return fs::is_regular_file(fs::symlink_status(folder / path)) &&
         receipt.contains({path, contents_digest(read_whole_file(folder / path))});
}

void require_room(const fs::path& folder, const std::string& path, const Receipt& receipt) {
  for (fs::path inner = fs::path(path).parent_path(); !inner.empty(); inner = inner.parent_path()) {
    if (is_taken(folder / inner) && !fs::is_directory(fs::symlink_status(folder / inner))) {
      refuse_to_replace(folder / inner);
    }
  }
  if (is_taken(folder / path) && !is_as_written(folder, path, receipt)) {
    refuse_to_replace(folder / path);
  }
}

}  // namespace

void write_bundle(const fs::path& folder, const BundleFiles& files) {
  constexpr fs::perms kExecutable =
      fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec;

  if (is_taken(folder) && !fs::is_directory(folder)) {
    refuse_to_replace(folder);
  }
  const Receipt earlier = read_receipt(folder / kReceiptFile);
  Receipt receipt;
  for (const auto& [path, bytes] : files) {
    require_room(folder, path, earlier);
    receipt.emplace(path, contents_digest(bytes));
  }

  // If this is cut short, the next attempt still knows the files of both.
  Receipt both = earlier;
  both.insert(receipt.begin(), receipt.end());
  fs::create_directories(folder);
  write_receipt(folder / kReceiptFile, both);

  for (const auto& [path, bytes] : files) {
    fs::create_directories((folder / path).parent_path());
    write_file(folder / path, bytes);
    fs::permissions(folder / path, kExecutable, fs::perm_options::add);
  }
  for (const auto& [path, digest] : earlier) {
    if (!files.contains(path) && is_as_written(folder, path, earlier)) {
      fs::remove(folder / path);
    }
  }
  write_receipt(folder / kReceiptFile, receipt);
}

}  // namespace tenon::opctl
