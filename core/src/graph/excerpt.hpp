#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "graph/draft.hpp"

namespace tenon::detail {

/// Makes a graph of some of another's nodes. Values are named by their numbers in that one, and
/// its constants are taken along as they are used.
class Excerpt {
 public:
  explicit Excerpt(const TenonGraph& source)
      : source_(source), renumbered_(source.values.size(), Graph::kAbsent) {}

  void add_input(int32_t value, const ValueType& type);
  void add_optional_input(int32_t value, const ValueType& type);

  /// Each must follow those that make its inputs.
  void add_nodes(std::span<const int32_t> nodes);

  void add_output(const ValueType& type, int32_t value);

  [[nodiscard]] std::shared_ptr<const TenonGraph> finish();

 private:
  int32_t own(int32_t value);

  const TenonGraph& source_;
  Draft draft_;
  std::vector<int32_t> renumbered_;
};

}  // namespace tenon::detail
