#include "support/folders.hpp"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace tenon::test {
namespace {

// A packaged test runs far from where it was built.
std::filesystem::path overridable(const char* variable, const char* built_in) {
  const char* folder = std::getenv(variable);
  return folder != nullptr ? folder : built_in;
}

}  // namespace

std::filesystem::path source_folder() {
  return overridable("TENON_SOURCE_FOLDER", TENON_SOURCE_FOLDER);
}

std::filesystem::path build_folder() {
  return overridable("TENON_BUILD_FOLDER", TENON_BUILD_FOLDER);
}

std::filesystem::path test_plugin(const std::string& target) {
  return build_folder() / "tests/lib" / ("lib" + target + ".so");
}

std::filesystem::path project_plugin(const std::string& target) {
  return build_folder() / "lib/tenon/plugins" / ("lib" + target + ".so");
}

std::string read_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) {
    throw std::runtime_error("cannot read " + file.string());
  }
  return {std::istreambuf_iterator<char>(stream), {}};
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "tenon-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::runtime_error("cannot make " + pattern);
  }
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(const std::string& name, std::string_view bytes) const {
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

}  // namespace tenon::test
