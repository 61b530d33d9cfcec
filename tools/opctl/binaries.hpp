/// The ELF files that this process is made of.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenon::opctl {

/// A library that a binary links.
struct LinkedLibrary {
  /// What the loader looks for, such as "libfmt.so.12".
  std::string name;
  std::filesystem::path path;
};

/// The libraries that a binary links directly, which must be loaded. Those that belong to the
/// machine are left out: the C library, and a GPU's driver and toolkit.
std::vector<LinkedLibrary> libraries_linked_by(const std::string& binary);

/// A binary without its debugging information and table of local symbols.
std::string stripped_binary(std::string binary);

std::string read_whole_file(const std::filesystem::path& file);

}  // namespace tenon::opctl
