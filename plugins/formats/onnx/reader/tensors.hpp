#pragma once

#include <onnx/onnx_pb.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tenon/format.hpp>
#include <unordered_map>
#include <utility>

#include "importer.hpp"

namespace tenon::onnx_format {

using namespace sdk;

/// The dtype of one of ONNX's element types. One that Tenon lacks is unsupported.
DType dtype_from_onnx(int64_t element_type);
onnx::TensorProto::DataType dtype_to_onnx(DType dtype);

/// The name and type that a graph declares for an input or output.
Port port_of(const onnx::ValueInfoProto& info);

/// A run of bytes in a stream.
struct Region {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

/// Where the raw data lies that a parser left in the file.
using RawRegions = std::unordered_map<const onnx::TensorProto*, Region>;

/// Turns tensors into constants, wherever their elements are kept.
class TensorReader {
 public:
  TensorReader(const ReadContext& ctx, RawRegions raw_regions)
      : ctx_(&ctx), raw_regions_(std::move(raw_regions)) {}

  Value read(const ImportBuilder& builder, const onnx::TensorProto& tensor,
             const std::string& name);

  NarrowTensor read_narrow(const ImportBuilder& builder, const onnx::TensorProto& tensor,
                           NarrowType type);

 private:
  struct Location {
    Stream stream;
    Region region;
  };

  Value read_as(const ImportBuilder& builder, const onnx::TensorProto& tensor, const Port& port);
  std::optional<Location> locate(const onnx::TensorProto& tensor, uint64_t bytes);
  Location locate_external(const onnx::TensorProto& tensor, uint64_t bytes);

  const ReadContext* ctx_;
  RawRegions raw_regions_;
  std::unordered_map<std::string, Stream> data_files_;
};

}  // namespace tenon::onnx_format
