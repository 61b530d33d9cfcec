#pragma once

#include <filesystem>
#include <string_view>

namespace tenon {

/// Makes these bytes a file's contents, all at once. A failure or a kill leaves an old file whole.
void write_file(const std::filesystem::path& file, std::string_view bytes);

}  // namespace tenon
