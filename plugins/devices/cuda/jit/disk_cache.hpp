#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "jit/compiler.hpp"

namespace tenon::cuda {

/// Compiled kernels in a folder that any number of processes share. It only ever saves time: a file
/// that is damaged, or cannot be read or written, counts as absent.
class DiskCache {
 public:
  /// With an empty path it keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// "cuda" in $TENON_CACHE, or else in the user's cache folder for Tenon.
  static std::filesystem::path default_folder();

  [[nodiscard]] std::optional<KernelImage> find(const std::string& key) const;
  void store(const std::string& key, const KernelImage& image) const;

 private:
  [[nodiscard]] std::filesystem::path file_for(const std::string& key) const;

  std::filesystem::path folder_;
};

}  // namespace tenon::cuda
