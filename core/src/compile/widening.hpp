#pragma once

#include "compile/assembler.hpp"

namespace tenon::detail {

/// Whether any call that is left takes a 16-bit float.
bool has_halves(const Program& program);

/// Decomposes the calls on 16-bit floats that have no kernel, which then compute in float32. Their
/// results stay in float32 for as long as only arithmetic, views and other such calls read them, so
/// that no conversions lie between layers and rewrites meet a float32 graph.
///
/// A value is rounded for all of its readers or for none. It is rounded if it is an output, if it
/// is compared or tested, or if the graph itself converts it.
void widen_layers(Assembler& assembler);

}  // namespace tenon::detail
