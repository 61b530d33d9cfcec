#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/core/shape.hpp>
#include <vector>

namespace tenon::opctl {

/// Writes "error: message" or the like to stderr, with each line made safe for a terminal.
void print_diagnostic(std::string_view severity, std::string_view message);

/// "1 case" or "2 cases".
std::string counted(int64_t count, std::string_view noun);

/// Such as "float32 (batch, 3)".
std::string type_label(DType dtype, const PartialShape& shape);

/// Rows of text in aligned columns. Cells are made safe for a terminal.
class Table {
 public:
  /// A heading that starts with '>' aligns its column to the right. Without headings there is no
  /// first row.
  explicit Table(std::vector<std::string> headings = {});

  void add(std::vector<std::string> cells);

  /// Writes it to stdout, with `indent` before each row.
  void print(std::string_view indent = "") const;

 private:
  std::vector<bool> aligns_right_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tenon::opctl
