#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::opctl {

/// A drawing in Graphviz's language. Labels stay text, whatever they hold.
class Dot {
 public:
  /// These return a number for `connect`.
  int add_box(const std::vector<std::string>& lines);
  int add_oval(const std::vector<std::string>& lines);

  void connect(int from, int to);

  /// What is added between these two lies in a frame.
  void begin_frame(const std::string& title);
  void end_frame();

  /// Writes it to stdout.
  void print() const;

 private:
  int add(std::string_view shape, const std::vector<std::string>& lines);

  std::string body_;
  int count_ = 0;
};

}  // namespace tenon::opctl
