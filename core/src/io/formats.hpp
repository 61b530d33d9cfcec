#pragma once

#include <filesystem>
#include <tenon/core/runtime.hpp>

#include "base/stream.hpp"

namespace tenon::detail {

/// `parameters` may be null.
Graph read_graph(RuntimeState& runtime, Stream& source, Stream* parameters,
                 const Cancellation& cancellation = {});

NamedTensors read_tensors(RuntimeState& runtime, Stream& source);

void write_tensors(RuntimeState& runtime, const std::filesystem::path& file,
                   const NamedTensors& tensors);

void write_graph(const std::filesystem::path& file, const Graph& graph);

}  // namespace tenon::detail
