#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenon::opctl {

/// A list of the cases that are expected to fail, which notices when it is out of date.
class KnownFailures {
 public:
  KnownFailures() = default;

  /// Each line is a name or shell pattern and then a reason, a `#` comment, or empty.
  explicit KnownFailures(const std::filesystem::path& file);

  /// Notes how a case went, and tells whether it is on the list.
  bool record(const std::string& name, bool passed);

  /// A sentence on each entry that covers a case which passed, or covers no case.
  [[nodiscard]] std::vector<std::string> stale_entries() const;

 private:
  struct Entry {
    std::string pattern;
    bool is_used = false;
  };

  std::vector<Entry> entries_;
  std::vector<std::string> passing_;
};

}  // namespace tenon::opctl
