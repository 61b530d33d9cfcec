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
/// machine are left out: the C library, and a GPU's driver and toolkit. One that is linked by
/// its path is an error, as no copy of it would be used.
std::vector<LinkedLibrary> libraries_linked_by(const std::string& binary);

/// Makes a binary look for its libraries in `folder`, such as "$ORIGIN/..", and keeps only those
/// other folders that hold the machine's libraries. That must fit where its search path was. If it
/// does not, the binary is left with none, so that the program's holds, and the result is false.
bool redirect_search(std::string& binary, const std::string& folder);

/// A binary without its debugging information and table of local symbols.
std::string stripped_binary(std::string binary);

std::string read_whole_file(const std::filesystem::path& file);

}  // namespace tenon::opctl
