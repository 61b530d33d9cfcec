#include "opctl/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <tenon/core/text.hpp>
#include <utility>

#include "opctl/progress.hpp"

namespace tenon::opctl {
namespace {

/// The number of code points in UTF-8 text.
size_t display_width(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

}  // namespace

void print_diagnostic(std::string_view severity, std::string_view message) {
  std::string text = fmt::format("{}: ", severity);
  for (size_t start = 0; start <= message.size();) {
    const size_t end = std::min(message.find('\n', start), message.size());
    text += printable(message.substr(start, end - start)) + '\n';
    start = end + 1;
  }

  std::fflush(stdout);
  erase_progress();
  std::fputs(text.c_str(), stderr);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string type_label(DType dtype, const PartialShape& shape) {
  return fmt::format("{} {}", name_of(dtype), to_string(shape));
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    aligns_right_.push_back(heading.starts_with('>'));
    heading.erase(0, aligns_right_.back() ? 1 : 0);
  }
  if (!headings.empty()) {
    add(std::move(headings));
  }
}

void Table::add(std::vector<std::string> cells) {
  widths_.resize(std::max(widths_.size(), cells.size()));
  aligns_right_.resize(widths_.size());
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = printable(cells[column]);
    widths_[column] = std::max(widths_[column], display_width(cells[column]));
  }
  rows_.push_back(std::move(cells));
}

void Table::print(std::string_view indent) const {
  for (const std::vector<std::string>& row : rows_) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths_[column] - display_width(row[column]), ' ');
      line += aligns_right_[column] ? padding + row[column] : row[column] + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

}  // namespace tenon::opctl
