#pragma once

#include <string_view>
#include <tenon/sdk/elementwise.hpp>

namespace tenon::elementwise {

/// An operator's body for float32 and the 16-bit floats, in the best instructions that the
/// processor has. Null if it has none.
sdk::BlockFunction find_vector_body(std::string_view op);

}  // namespace tenon::elementwise
