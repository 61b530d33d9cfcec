#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tenon::test {

/// The root of the source tree, and of the build tree.
std::filesystem::path source_folder();
std::filesystem::path build_folder();

/// A library that `tenon_add_plugin(target)` built under tests/, or under plugins/.
std::filesystem::path test_plugin(const std::string& target);
std::filesystem::path project_plugin(const std::string& target);

std::string read_file(const std::filesystem::path& file);

/// A new folder, removed with all that it holds at the end of its scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  /// Writes a file in it, and returns the file's path.
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tenon::test
