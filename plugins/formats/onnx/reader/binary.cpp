// The binary format. Weights are most of a model's file, so the parser steps over them and notes
// where they lie: the host then takes them from the file, with no copy in between.

#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tenon/format.hpp>
#include <utility>

#include "reader/limits.hpp"
#include "reader/scope.hpp"
#include "reader/tensors.hpp"
#include "writer/model.hpp"

namespace tenon::onnx_format {
namespace {

using google::protobuf::MessageLite;
using google::protobuf::io::CodedInputStream;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr uint32_t kWireTypeBits = 3;
constexpr uint64_t kMaxFieldHeadBytes = 15;

/// A graph, node and attribute for each subgraph, and then the types or tensors of the last.
constexpr int kMaxMessageNesting = (3 * kMaxNesting) + 16;

constexpr uint32_t tag_of(uint32_t number, WireType type) { return number << kWireTypeBits | type; }

class BinaryParser {
 public:
  BinaryParser(Stream source, const char* kind) : source_(source), kind_(kind) {}

  void parse(Region region, onnx::ModelProto& model) {
    parse_around(region, model, onnx::ModelProto::kGraphFieldNumber,
                 [&](Region graph) { parse(graph, *model.mutable_graph()); });
  }

  void parse(Region region, onnx::GraphProto& graph) {
    parse_around(region, graph, onnx::GraphProto::kInitializerFieldNumber,
                 [&](Region tensor) { parse(tensor, *graph.add_initializer()); });
  }

  void parse(Region region, onnx::TensorProto& tensor) {
    parse_around(region, tensor, onnx::TensorProto::kRawDataFieldNumber,
                 [&](Region data) { raw_regions_[&tensor] = data; });
  }

  RawRegions take_raw_regions() { return std::move(raw_regions_); }

 private:
  struct Field {
    uint32_t tag;
    Region payload;
  };

  /// Merges a message's fields into it, apart from those of one number, which go to `divert`.
  void parse_around(Region region, MessageLite& message, uint32_t number,
                    const std::function<void(Region)>& divert) const {
    const uint64_t end = region.offset + region.bytes;
    uint64_t merged = region.offset;
    for (uint64_t offset = region.offset; offset < end;) {
      const Field field = read_field(offset, end);
      const uint64_t next = field.payload.offset + field.payload.bytes;
      if (field.tag == tag_of(number, kDelimited)) {
        merge(merged, offset, message);
        divert(field.payload);
        merged = next;
      }
      offset = next;
    }
    merge(merged, end, message);
  }

  [[nodiscard]] Field read_field(uint64_t offset, uint64_t end) const {
    const std::string head = source_.read(offset, std::min(kMaxFieldHeadBytes, end - offset));
    CodedInputStream input = decoder_of(head);
    const uint32_t tag = input.ReadTag();
    const uint32_t type = tag & ((1U << kWireTypeBits) - 1);

    uint64_t number = 0;
    const bool is_fixed = type == kFixed32 || type == kFixed64;
    const bool has_number = (type == kVarint || type == kDelimited) && input.ReadVarint64(&number);
    check(tag != 0 && (is_fixed || has_number));

    const Region payload{.offset = offset + input.CurrentPosition(),
                         .bytes = type == kDelimited ? number
                                  : type == kFixed32 ? sizeof(uint32_t)
                                  : type == kFixed64 ? sizeof(uint64_t)
                                                     : 0};
    check(payload.bytes <= end - payload.offset);
    return {.tag = tag, .payload = payload};
  }

  void merge(uint64_t begin, uint64_t end, MessageLite& message) const {
    if (begin == end) {
      return;
    }

    check(end - begin <= INT_MAX);
    const std::string bytes = source_.read(begin, end - begin);
    CodedInputStream input = decoder_of(bytes);
    input.SetRecursionLimit(kMaxMessageNesting);
    require(message.MergeFromCodedStream(&input) && input.ConsumedEntireMessage(), "not an ONNX ",
            kind_, ", or one that is damaged or nests deeper than the limit of ", kMaxNesting);
  }

  static CodedInputStream decoder_of(const std::string& bytes) {
    return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                            static_cast<int>(bytes.size()));
  }

  void check(bool well_formed) const {
    require(well_formed, "not an ONNX ", kind_, ", or one that is cut short or damaged");
  }

  Stream source_;
  const char* kind_;
  RawRegions raw_regions_;
};

/// The format has no signature, but a model starts with its IR version and then a string or graph.
bool is_binary_model(std::string_view head) {
  constexpr char kIrVersionTag = tag_of(onnx::ModelProto::kIrVersionFieldNumber, kVarint);
  constexpr std::string_view kNextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return head.size() > 2 && head[0] == kIrVersionTag && head[1] > 0 &&
         kNextTags.find(head[2]) != std::string_view::npos;
}

void read_binary_model(ReadContext& ctx) {
  const Stream source = ctx.source();
  onnx::ModelProto model;
  BinaryParser parser(source, "model");
  parser.parse({.bytes = source.length()}, model);
  import_model(ctx, model, parser.take_raw_regions());
}

void read_binary_tensor(ReadContext& ctx) {
  onnx::TensorProto tensor;
  BinaryParser parser(ctx.source(), "tensor");
  parser.parse({.bytes = ctx.source().length()}, tensor);
  require(tensor.has_data_type(), "not an ONNX tensor: it has no element type");

  const std::string name = tensor.name().empty() ? "arr_0" : tensor.name();
  ctx.add_output({.name = name},
                 TensorReader(ctx, parser.take_raw_regions()).read(ctx, tensor, name));
}

}  // namespace

TENON_REGISTER(plugin) {
  add_format(plugin, {.name = "onnx",
                      .extensions = ".onnx .pb",
                      .probe = is_binary_model,
                      .read_graph = read_binary_model,
                      .read_tensors = read_binary_tensor,
                      .write_graph = write_binary_model,
                      .writes_operator = writes_operator});
}

}  // namespace tenon::onnx_format
