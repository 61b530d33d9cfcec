/// Finds the state to which a program only adds rows, so that they can be written in place.
#pragma once

#include <cstdint>
#include <span>
#include <tenon/core/function.hpp>
#include <vector>

#include "compile/program.hpp"

namespace tenon::detail {

/// Where a StatePair is among a graph's inputs and outputs.
struct StatePlaces {
  size_t input;
  size_t output;
};

/// Rejects a name that the graph lacks, and an input that is named twice.
std::vector<StatePlaces> places_of(const GraphBody& graph, std::span<const StatePair> pairs);

/// A call that joins an input of the program with more rows.
struct Growth {
  size_t input;
  Program::Id node;
  int32_t axis;
};

/// Those whose result, or a view of it, is their input's next value. `inputs` are the program's.
std::vector<Growth> find_growths(const Program& program, std::span<const Program::Id> inputs,
                                 std::span<const StatePlaces> state);

}  // namespace tenon::detail
