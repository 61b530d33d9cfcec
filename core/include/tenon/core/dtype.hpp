#pragma once

#include <string_view>
#include <tenon/sdk/dtype.hpp>  // IWYU pragma: export

namespace tenon {

// Hosts and plugins share one definition of the element types.
using sdk::BFloat16;
using sdk::DType;
using sdk::dtype_of;
using sdk::DTypeSet;
using sdk::element_bytes;
using sdk::Float16;
using sdk::name_of;

/// A C++ type that tensors can hold.
template <typename T>
concept Element = std::is_arithmetic_v<T> || sdk::kIsHalf<T>;

/// The dtype of a name such as "float32".
DType parse_dtype(std::string_view name);

/// A set in words, such as "floats or int64".
std::string to_string(DTypeSet dtypes);

}  // namespace tenon
