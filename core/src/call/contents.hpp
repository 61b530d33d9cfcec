#pragma once

#include <tenon/abi.h>

#include <forward_list>
#include <vector>

#include "base/small_vector.hpp"

namespace tenon::detail {

/// The elements of a call's inputs, in the form that a shape hook reads.
class Contents {
 public:
  explicit Contents(size_t input_count) : input_count_(input_count) {}

  /// From a dense tensor in host memory, which outlives this object. Unless the hook `needs` them,
  /// an integer that a dim cannot hold is unknown; otherwise it is the nearest that one can.
  void read(size_t input, const TenonTensor& tensor, bool needs);

  void set(size_t input, std::vector<TenonDim> elements);

  /// Borrows elements that are in that form already.
  void point_at(size_t input, const void* elements);

  /// Null if no input has any.
  [[nodiscard]] const void* const* data() const {
    return pointers_.empty() ? nullptr : pointers_.data();
  }

 private:
  size_t input_count_;
  SmallVector<const void*> pointers_;
  std::forward_list<std::vector<TenonDim>> integers_;
  std::forward_list<std::vector<double>> reals_;
};

}  // namespace tenon::detail
