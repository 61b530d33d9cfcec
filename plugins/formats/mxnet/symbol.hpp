/// MXNet's symbol JSON, in one form whichever release wrote it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::mxnet {

/// One output of a node.
struct Entry {
  size_t node;
  size_t output;
};

struct SymbolNode {
  /// "null" for a variable.
  std::string op;
  std::string name;

  /// Of earlier nodes.
  std::vector<Entry> inputs;

  std::map<std::string, std::string, std::less<>> settings;

  /// Whether its settings were under "param", as up to release 0.8.
  bool has_old_settings = false;

  [[nodiscard]] bool is_variable() const { return op == "null"; }
};

struct Symbol {
  std::vector<SymbolNode> nodes;
  std::vector<Entry> heads;

  /// major*10000 + minor*100 + patch.
  int64_t version = 800;

  /// Whether 0 is a size and () a scalar's shape. Otherwise they mean "unknown".
  bool has_numpy_shapes = false;
};

bool looks_like_symbol(std::string_view head);

/// The text may have a byte-order mark, of UTF-8 or UTF-16.
Symbol parse_symbol(const std::string& text);

}  // namespace tenon::mxnet
