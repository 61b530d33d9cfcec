#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <tenon/core/dtype.hpp>
#include <vector>

namespace tenon::detail {

/// A kernel for which its plugin is opened.
struct DeferredKernel {
  std::string op;
  std::string device;
  DTypeSet dtypes;
  int priority = 0;
};

/// What a plugin says of itself before any of its code runs.
struct Manifest {
  std::string name;
  std::string version;
  std::vector<std::string> devices;
  std::vector<std::string> formats;
  std::vector<std::string> extensions;
  std::vector<std::string> uses;
  std::vector<DeferredKernel> kernels;
  std::string needs_device;
  bool on_demand = false;
  bool yields = false;
  bool joins_batches = false;

  /// What a user can do if it cannot be opened, such as where to get a library that it links.
  std::string remedy = {};
};

/// Reads the note of a library, after checking that the library is whole and safe to map. Throws
/// the reason if it is not, has no manifest, or needs a newer ABI.
Manifest read_manifest(const std::filesystem::path& library);

}  // namespace tenon::detail
