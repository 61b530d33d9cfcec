#pragma once

#include <onnx/defs/schema.h>

#include <map>
#include <optional>
#include <string>
#include <tenon/format.hpp>
#include <tuple>
#include <vector>

#include "importer.hpp"

namespace tenon::onnx_format {

/// How ONNX's schemas name a tensor of this dtype.
std::string type_name_of(DType dtype);

/// The definition of one version of an operator.
struct Schema {
  explicit Schema(onnx::OpSchema finalized);

  /// Rejects a node whose attributes, arity or input dtypes the definition does not allow.
  void check(const onnx::NodeProto& node, const Values& inputs,
             const SequenceFlags& sequences) const;

  onnx::OpSchema definition;
  std::vector<DTypeSet> input_dtypes;
};

/// The schemas of operators, each built when it is first needed.
class Schemas {
 public:
  /// Null if the domain's opset has no such operator, and no `fallback` declares it.
  const Schema* find(const std::string& domain, const std::string& op_type, int opset,
                     const Signature* fallback);

 private:
  std::map<std::tuple<std::string, std::string, int>, std::optional<Schema>> schemas_;
};

}  // namespace tenon::onnx_format
