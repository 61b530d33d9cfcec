#include "opctl/known_failures.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <fstream>
#include <sstream>
#include <tenon/tenon.hpp>

namespace tenon::opctl {

KnownFailures::KnownFailures(const std::filesystem::path& file) {
  std::ifstream stream(file);
  if (!stream || std::filesystem::is_directory(file)) {
    throw Error(ErrorCode::io, fmt::format("cannot read '{}'", file.string()));
  }

  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string line;
  for (int number = 1; std::getline(stream, line); ++number) {
    std::istringstream words(
        line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
    std::string pattern;
    std::string reason;
    if (!(words >> pattern) || pattern.starts_with('#')) {
      continue;
    }
    if (!(words >> reason)) {
      throw Error(ErrorCode::invalid_input,
                  fmt::format("{}:{}: '{}' has no reason", file.string(), number, pattern));
    }
    entries_.push_back({.pattern = pattern});
  }
}

bool KnownFailures::record(const std::string& name, bool passed) {
  bool is_listed = false;
  for (Entry& entry : entries_) {
    if (fnmatch(entry.pattern.c_str(), name.c_str(), 0) == 0) {
      entry.is_used = true;
      is_listed = true;
    }
  }
  if (is_listed && passed) {
    passing_.push_back(name);
  }
  return is_listed;
}

std::vector<std::string> KnownFailures::stale_entries() const {
  std::vector<std::string> stale;
  stale.reserve(passing_.size());
  for (const std::string& name : passing_) {
    stale.push_back(name + " is listed as a failure, but passes");
  }
  for (const Entry& entry : entries_) {
    if (!entry.is_used) {
      stale.push_back(entry.pattern + " is listed, but is no case");
    }
  }
  return stale;
}

}  // namespace tenon::opctl
