// A file holds lines: a checksum of the rest, the key, the symbols and an empty one. The code
// follows.
#include "jit/disk_cache.hpp"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>
#include <string_view>
#include <tenon/sdk/text.hpp>

namespace tenon::cuda {
namespace {

// FNV-1a, which unlike std::hash is the same in every build.
std::string checksum(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325U;
  for (const char byte : bytes) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3U;
  }
  return sdk::to_text(hash);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace

std::filesystem::path DiskCache::default_folder() {
  for (const auto& [variable, below] : {std::pair{"TENON_CACHE", "cuda"},
                                        {"XDG_CACHE_HOME", "tenon/cuda"},
                                        {"HOME", ".cache/tenon/cuda"}}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0') {
      return std::filesystem::path(root) / below;
    }
  }
  return {};
}

std::optional<KernelImage> DiskCache::find(const std::string& key) const {
  std::error_code unreadable;
  if (folder_.empty() || !std::filesystem::is_regular_file(file_for(key), unreadable)) {
    return std::nullopt;
  }
  std::ifstream file(file_for(key), std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});

  std::string_view rest = contents;
  const std::string_view stated_checksum = take_line(rest);
  if (stated_checksum != checksum(rest) || !rest.starts_with(key + '\n')) {
    return std::nullopt;
  }
  rest.remove_prefix(key.size() + 1);

  KernelImage image;
  for (std::string_view symbol = take_line(rest); !symbol.empty(); symbol = take_line(rest)) {
    image.symbols.emplace_back(symbol);
  }
  image.code = rest;
  return image;
}

void DiskCache::store(const std::string& key, const KernelImage& image) const {
  if (folder_.empty()) {
    return;
  }
  std::string contents = key + '\n';
  for (const std::string& symbol : image.symbols) {
    contents += symbol + '\n';
  }
  contents += '\n' + image.code;

  std::error_code failed;
  std::filesystem::create_directories(folder_, failed);

  // A reader sees either the whole file or none, as renaming is atomic.
  std::filesystem::path draft = file_for(key);
  draft += sdk::to_text('.', std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << checksum(contents) << '\n' << contents;
  file.close();

  if (file) {
    std::filesystem::rename(draft, file_for(key), failed);
  }
  if (!file || failed) {
    std::filesystem::remove(draft, failed);
  }
}

std::filesystem::path DiskCache::file_for(const std::string& key) const {
  return folder_ / (checksum(key) + ".kernel");
}

}  // namespace tenon::cuda
