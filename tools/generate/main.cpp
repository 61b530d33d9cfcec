#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <span>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "generate/reference.hpp"
#include "generate/wrappers.hpp"

namespace tenon::generate {
namespace {

constexpr const char* kUsage = R"(usage: tenon-generate wrappers OUTPUT.hpp PLUGIN...
       tenon-generate reference OUTPUT.md PLUGIN...

Writes typed C++ functions, or a reference page, for the operators of these plugin files.
An output that is up to date is left untouched.
)";

std::vector<Schema> schemas_of(std::span<const std::string> libraries) {
  // A search could meet a plugin that the build is still linking.
  const Runtime runtime({.threads = 1, .search_plugins = false});
  std::set<std::string> plugins;
  for (const std::string& library : libraries) {
    plugins.insert(runtime.load(library).name);
  }

  std::vector<Schema> schemas;
  for (const Operator& op : runtime.operators()) {
    if (plugins.contains(op.schema().plugin) && !op.schema().internal) {
      schemas.push_back(op.schema());
    }
  }
  return schemas;
}

/// Leaves a file that has this text alone, so that what depends on it is not built again.
void update_file(const std::filesystem::path& file, const std::string& text) {
  if (std::filesystem::is_regular_file(file)) {
    std::ifstream old(file, std::ios::binary);
    if (std::string(std::istreambuf_iterator<char>(old), {}) == text) {
      return;
    }
  }

  std::filesystem::create_directories(std::filesystem::absolute(file).parent_path());
  write_file(file, text);
}

int run(const std::vector<std::string>& words) {
  if (words.size() == 1 && (words[0] == "--help" || words[0] == "-h")) {
    std::fputs(kUsage, stdout);
    return 0;
  }
  if (words.size() < 3 || (words[0] != "wrappers" && words[0] != "reference")) {
    std::fputs(kUsage, stderr);
    return 2;
  }

  const std::vector<Schema> schemas = schemas_of(std::span(words).subspan(2));
  update_file(words[1], words[0] == "wrappers" ? wrapper_header(schemas) : reference_page(schemas));
  return 0;
}

}  // namespace
}  // namespace tenon::generate

int main(int argc, char** argv) {
  try {
    return tenon::generate::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
