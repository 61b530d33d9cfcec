#pragma once

#include <string>
#include <vector>

#include "values.hpp"

namespace tenon::ort {

/// One of Tenon's operators, described to ONNX Runtime by its schema and its hooks.
class CustomOperator : public OrtCustomOp {
 public:
  CustomOperator(const Runtime& runtime, const Operator& op);

  /// What comes before the last dot of its name, or "tenon" if that has none.
  [[nodiscard]] std::string domain() const;

 private:
  static const CustomOperator& of(const OrtCustomOp* self) {
    return *static_cast<const CustomOperator*>(self);
  }

  void describe_slots();

  Runtime runtime_;
  Operator op_;
  std::vector<DType> constant_dtypes_;
};

}  // namespace tenon::ort
