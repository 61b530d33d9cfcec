#pragma once

#include <span>

#include "compile/assembler.hpp"

namespace tenon::detail {

/// Applies rules that are sorted by stage, each stage until nothing changes.
void apply_rewrites(Assembler& assembler, std::span<const Rewrite* const> rewrites);

}  // namespace tenon::detail
