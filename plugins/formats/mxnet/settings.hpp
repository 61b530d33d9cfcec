#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

#include "symbol.hpp"

namespace tenon::mxnet {

using namespace sdk;

/// A node's settings, which are Python's values as text. One that is "None" counts as left out, and
/// one without a fallback is required.
class Settings {
 public:
  using Tuple = std::vector<int64_t>;

  explicit Settings(const SymbolNode& node) : node_(node) {}

  [[nodiscard]] bool has(std::string_view key) { return find(key).has_value(); }

  std::string_view text(std::string_view key, std::optional<std::string_view> fallback = {});
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = {});
  double real(std::string_view key, std::optional<double> fallback = {});
  bool flag(std::string_view key, bool fallback);
  DType dtype(std::string_view key, DType fallback);

  /// The text, which must be one of the words in `choices`. The first is the default.
  std::string_view choice(std::string_view key, std::initializer_list<std::string_view> choices);

  /// Empty if it is left out. A bare number is a tuple of one.
  Tuple tuple(std::string_view key);
  std::vector<std::optional<int64_t>> tuple_with_gaps(std::string_view key);

  /// For settings that make no difference to inference.
  void ignore(std::initializer_list<std::string_view> keys) { read_.insert(keys); }

  /// Rejects a setting that nothing has read, as it might change what the operator does.
  void check_all_read() const;

 private:
  std::optional<std::string_view> find(std::string_view key);

  const SymbolNode& node_;
  std::set<std::string_view> read_;
};

}  // namespace tenon::mxnet
