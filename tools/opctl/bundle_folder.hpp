#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace tenon::opctl {

/// The contents of binaries, by their paths within a bundle.
using BundleFiles = std::map<std::string, std::string>;

/// Puts a bundle in a folder, in place of an earlier one. The folder keeps a receipt for what was
/// written. Any other file is left alone, and if one is in the way, nothing is changed.
void write_bundle(const std::filesystem::path& folder, const BundleFiles& files);

}  // namespace tenon::opctl
