#include "opctl/dot.hpp"

#include <fmt/format.h>

#include <tenon/core/text.hpp>

namespace tenon::opctl {
namespace {

/// Graphviz reads escapes and HTML's entities even between quotes.
std::string dot_label(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& line : lines) {
    label += label.empty() ? "" : "\\n";
    for (const char letter : printable(line)) {
      label += letter == '"' || letter == '\\' ? "\\" : "";
      label += letter;
      label += letter == '&' ? "amp;" : "";
    }
  }
  return fmt::format("label=\"{}\"", label);
}

}  // namespace

int Dot::add(std::string_view shape, const std::vector<std::string>& lines) {
  body_ += fmt::format("  n{} [shape={}, {}];\n", count_, shape, dot_label(lines));
  return count_++;
}

int Dot::add_box(const std::vector<std::string>& lines) { return add("box", lines); }

int Dot::add_oval(const std::vector<std::string>& lines) { return add("ellipse", lines); }

void Dot::connect(int from, int to) { body_ += fmt::format("  n{} -> n{};\n", from, to); }

void Dot::begin_frame(const std::string& title) {
  body_ += fmt::format("  subgraph cluster{} {{\n  {};\n", count_++, dot_label({title}));
}

void Dot::end_frame() { body_ += "  }\n"; }

void Dot::print() const { fmt::print("digraph model {{\n{}}}\n", body_); }

}  // namespace tenon::opctl
