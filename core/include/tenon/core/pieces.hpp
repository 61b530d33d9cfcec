#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <tenon/core/runtime.hpp>

namespace tenon {

/// Reads the model whose bytes are these pieces, end to end, without joining them. It is for a host
/// that holds the weights already. `name` is for messages, and may end in an extension.
[[nodiscard]] Graph read_graph(const Runtime& runtime,
                               std::span<const std::span<const std::byte>> pieces,
                               const std::string& name);

}  // namespace tenon
