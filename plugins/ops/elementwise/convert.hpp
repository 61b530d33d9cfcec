#pragma once

#include <tenon/sdk/elementwise.hpp>

namespace tenon::elementwise {

/// The body of `cast`: converts a block's only input to the dtype of its output.
void convert_block(const TenonBlock* block);

/// Runs a float32 body on a block of up to three 16-bit float inputs.
void run_in_float32(const TenonBlock& block, sdk::BlockFunction body);

}  // namespace tenon::elementwise
