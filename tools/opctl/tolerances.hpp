#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::opctl {

/// What rounding may cost each value of a deep network, as a relative error. That goes by the
/// coarsest numbers on the way to it.
class UsualTolerances {
 public:
  UsualTolerances(Graph graph, const std::vector<ValueType>& inputs);

  [[nodiscard]] double of(const std::string& name, DType dtype) const;

 private:
  Graph graph_;

  /// By the values' numbers.
  std::vector<double> tolerances_;
};

}  // namespace tenon::opctl
