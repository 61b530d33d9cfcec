#pragma once

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tenon/format.hpp>
#include <tuple>
#include <unordered_map>

#include "importer.hpp"
#include "reader/dependencies.hpp"
#include "reader/schemas.hpp"

namespace tenon::onnx_format {

/// The version of each domain that a model or function imports.
class Opsets {
 public:
  explicit Opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

  /// Rejects a domain that is not imported.
  [[nodiscard]] int version_of(const std::string& domain) const;

 private:
  std::unordered_map<std::string, int> versions_;
};

/// What a node stands for: one of these three, or nothing if Tenon lacks the operator.
struct Meaning {
  const onnx::FunctionProto* function = nullptr;
  const Importer* importer = nullptr;
  std::string plugin_op = {};

  const Schema* schema = nullptr;  ///< Comes with an importer.

  explicit operator bool() const { return function || importer || !plugin_op.empty(); }
};

/// The operators that a model can use: its own functions, then those of loaded plugins, and then
/// those that have importers.
class Catalog {
 public:
  Catalog(const ReadContext& ctx, const onnx::ModelProto& model);

  [[nodiscard]] Meaning find(const onnx::NodeProto& node, const Opsets& opsets);

  /// Rejects nodes that use operators which Tenon lacks, with one error that lists them all, and
  /// nodes that would expand to too many.
  void require_supported(const Nodes& nodes, const Opsets& opsets);

 private:
  using FunctionKey = std::tuple<std::string, std::string, std::string>;

  /// Adds to `missing`, and returns how many nodes these are once functions are expanded.
  int64_t survey(const Nodes& nodes, const Opsets& opsets, int depth,
                 std::set<std::string>& missing);

  const ReadContext* ctx_;
  Schemas schemas_;
  std::map<FunctionKey, const onnx::FunctionProto*> functions_;
  std::map<const onnx::FunctionProto*, int64_t> expanded_sizes_;
};

}  // namespace tenon::onnx_format
