#include "reader/tensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <span>

namespace tenon::onnx_format {
namespace {

using onnx::TensorProto;

static_assert(std::endian::native == std::endian::little);

struct ElementType {
  TensorProto::DataType code;
  DType dtype;
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {TensorProto::BOOL, DType::boolean},
    {TensorProto::INT8, DType::int8},
    {TensorProto::INT16, DType::int16},
    {TensorProto::INT32, DType::int32},
    {TensorProto::INT64, DType::int64},
    {TensorProto::UINT8, DType::uint8},
    {TensorProto::UINT16, DType::uint16},
    {TensorProto::UINT32, DType::uint32},
    {TensorProto::UINT64, DType::uint64},
    {TensorProto::FLOAT16, DType::float16},
    {TensorProto::BFLOAT16, DType::bfloat16},
    {TensorProto::FLOAT, DType::float32},
    {TensorProto::DOUBLE, DType::float64},
});

/// Elements in memory. In a typed field, each may be the low end of a wider number.
struct Elements {
  const void* data;
  uint64_t count;
  uint64_t stride;
};

template <typename Field>
Elements elements_in(const Field& field) {
  return {.data = field.data(),
          .count = static_cast<uint64_t>(field.size()),
          .stride = sizeof(typename Field::value_type)};
}

Elements typed_elements(const TensorProto& tensor, DType dtype) {
  switch (dtype) {
    case DType::float32:
      return elements_in(tensor.float_data());
    case DType::float64:
      return elements_in(tensor.double_data());
    case DType::int64:
      return elements_in(tensor.int64_data());
    case DType::uint32:
    case DType::uint64:
      return elements_in(tensor.uint64_data());
    default:
      return elements_in(tensor.int32_data());
  }
}

/// Any number but 0 is true, however wide it is.
void copy_as_bools(const Elements& elements, std::byte* target) {
  for (uint64_t index = 0; index < elements.count; ++index) {
    const std::span number(static_cast<const char*>(elements.data) + (index * elements.stride),
                           elements.stride);
    target[index] = std::byte{std::ranges::any_of(number, [](char part) { return part != 0; })};
  }
}

uint64_t parse_byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size(), "the external data's ",
          entry.key(), " '", text, "' is no number of bytes");
  return count;
}

Shape shape_of(const TensorProto& tensor, const std::string& name) {
  Shape shape;
  for (const int64_t size : tensor.dims()) {
    require(size >= 0, "tensor '", name, "' has the negative size ", size);
    shape.push_back(size);
  }
  return shape;
}

}  // namespace

std::optional<NarrowType> NarrowType::of(int64_t element_type) {
  if (element_type == TensorProto::INT4 || element_type == TensorProto::UINT4) {
    return NarrowType{.bits = 4, .is_signed = element_type == TensorProto::INT4};
  }
  if (element_type == TensorProto::INT2 || element_type == TensorProto::UINT2) {
    return NarrowType{.bits = 2, .is_signed = element_type == TensorProto::INT2};
  }
  return std::nullopt;
}

DType dtype_from_onnx(int64_t element_type) {
  const auto* found = std::ranges::find(kElementTypes, element_type, &ElementType::code);
  if (found != kElementTypes.end()) {
    return found->dtype;
  }

  require(element_type > 0 && element_type <= TensorProto::DataType_MAX, element_type,
          " is not one of ONNX's element types");
  unsupported("unsupported element type ",
              TensorProto::DataType_Name(static_cast<TensorProto::DataType>(element_type)));
}

TensorProto::DataType dtype_to_onnx(DType dtype) {
  const auto* found = std::ranges::find(kElementTypes, dtype, &ElementType::dtype);
  return found == kElementTypes.end() ? TensorProto::UNDEFINED : found->code;
}

Port port_of(const onnx::ValueInfoProto& info) {
  Port port{.name = info.name()};
  if (info.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) {
    return port;
  }
  if (!info.type().has_tensor_type()) {
    unsupported("unsupported type of '", info.name(), "': only dense tensors are supported");
  }

  const onnx::TypeProto::Tensor& type = info.type().tensor_type();
  if (type.elem_type() != TensorProto::UNDEFINED) {
    port.dtype = dtype_from_onnx(type.elem_type());
  }
  if (!type.has_shape()) {
    return port;
  }

  // Some exporters write -1 for a size that they do not know.
  port.shape.emplace();
  for (const auto& size : type.shape().dim()) {
    const bool known = size.has_dim_value() && size.dim_value() >= 0;
    port.shape->push_back(known ? Dim(size.dim_value()) : Dim::unknown());
    port.size_names.push_back(size.dim_param());
  }
  return port;
}

Value TensorReader::read(const ImportBuilder& builder, const TensorProto& tensor,
                         const std::string& name) {
  const DType dtype = dtype_from_onnx(tensor.data_type());
  return read_as(builder, tensor, {.name = name, .dtype = dtype, .shape = shape_of(tensor, name)});
}

NarrowTensor TensorReader::read_narrow(const ImportBuilder& builder, const TensorProto& tensor,
                                       NarrowType type) {
  const Shape shape = shape_of(tensor, tensor.name());
  const Shape bytes{ceil_divide(shape.count(), 8 / type.bits)};
  const Value packed =
      read_as(builder, tensor, {.name = tensor.name(), .dtype = DType::uint8, .shape = bytes});

  const Value fields =
      builder.call("unpack_bits", {packed}, {{"bits", type.bits}, {"is_signed", type.is_signed}});
  const Value used = builder.call("slice", {fields, builder.integers(Extents{0}),
                                            builder.integers(Extents{shape.count().value()})});
  const Value values = builder.call("reshape", {used, builder.integers(shape.extents())});
  return {.type = type, .shape = shape, .packed = packed, .values = values};
}

Value TensorReader::read_as(const ImportBuilder& builder, const TensorProto& tensor,
                            const Port& port) {
  const uint64_t width = element_bytes(port.dtype);
  const uint64_t bytes = (port.shape->count() * element_bytes(port.dtype)).value();
  const std::optional<Location> location = locate(tensor, bytes);
  const Elements elements = tensor.has_raw_data()
                                ? Elements{tensor.raw_data().data(), bytes / width, width}
                                : typed_elements(tensor, port.dtype);

  const uint64_t held = location                ? location->region.bytes
                        : tensor.has_raw_data() ? tensor.raw_data().size()
                                                : elements.count * width;
  require(held == bytes, "tensor '", port.name, "' is ", port.dtype, " ", *port.shape,
          ", which takes ", bytes, " bytes, but it holds ", held);
  if (location) {
    return builder.stored_constant(port, location->stream, location->region.offset);
  }

  const auto [value, data] = builder.blank_constant(port);
  if (port.dtype == DType::boolean) {
    copy_as_bools(elements, data);
  } else if (bytes > 0) {
    copy_row(port.dtype, elements.data, elements.stride / width, data, 1, elements.count);
  }
  return value;
}

std::optional<TensorReader::Location> TensorReader::locate(const TensorProto& tensor,
                                                           uint64_t bytes) {
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    return locate_external(tensor, bytes);
  }

  const auto found = raw_regions_.find(&tensor);
  if (found == raw_regions_.end()) {
    return std::nullopt;
  }
  return Location{.stream = ctx_->source(), .region = found->second};
}

TensorReader::Location TensorReader::locate_external(const TensorProto& tensor, uint64_t bytes) {
  std::string path;
  Region region{.offset = 0, .bytes = bytes};
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") {
      path = entry.value();
    } else if (entry.key() == "offset") {
      region.offset = parse_byte_count(entry);
    } else if (entry.key() == "length") {
      region.bytes = parse_byte_count(entry);
    }
  }
  require(!path.empty(), "tensor '", tensor.name(), "' has external data, but names no file");

  auto file = data_files_.find(path);
  if (file == data_files_.end()) {
    file = data_files_.emplace(path, ctx_->open_sibling(path)).first;
  }

  const uint64_t length = file->second.length();
  require(region.offset <= length && region.bytes <= length - region.offset, "'", path,
          "' is cut short: it has ", length, " bytes, and tensor '", tensor.name(), "' needs ",
          region.bytes, " at offset ", region.offset);
  return {.stream = file->second, .region = region};
}

}  // namespace tenon::onnx_format
