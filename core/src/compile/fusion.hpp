#pragma once

#include <vector>

#include "compile/program.hpp"

namespace tenon::detail {

/// Nodes that run as one step, in order. Only the last one's outputs are used outside.
using Unit = std::vector<Program::Id>;

/// The live nodes in the order of running. If it may `fuse`, elementwise nodes of one shape that
/// have bodies for the device share a unit; every other node has its own.
std::vector<Unit> form_units(const Program& program, bool fuse);

}  // namespace tenon::detail
