#pragma once

#include <onnx/defs/schema.h>

#include <map>
#include <optional>
#include <string>
#include <tenon/format.hpp>
#include <utility>
#include <vector>

namespace tenon::onnx_format {

using namespace sdk;

/// ONNX's definition of one version of an operator.
struct Schema {
  explicit Schema(onnx::OpSchema finalized);

  /// Rejects a node whose attributes, arity or input dtypes the definition does not allow.
  void check(const onnx::NodeProto& node, const Values& inputs) const;

  onnx::OpSchema definition;
  std::vector<DTypeSet> input_dtypes;
};

/// The schemas of the default domain, each built when it is first needed.
class Schemas {
 public:
  /// Null if the opset has no such operator.
  const Schema* find(const std::string& op_type, int opset);

 private:
  std::map<std::pair<std::string, int>, std::optional<Schema>> schemas_;
};

}  // namespace tenon::onnx_format
