#pragma once

#include "conv/filter_panels.hpp"
#include "guard_simd.hpp"
#include "tiling.hpp"

/// A direct sum rounds in proportion to the terms of its own window. Winograd's transforms mix a
/// whole patch with a whole filter, and round in proportion to the largest of those. The two agree
/// only where every window has its share of large terms, so all other tiles are summed directly.
namespace tenon::nn::winograd {

/// Writes the two rows of ChannelWeights for a weight's panels.
void survey_filters(const Panels& panels, float* rows, sdk::Threads threads);

/// Whether filters with these weights leave any tile a chance.
bool may_be_even(const ChannelWeights& weights);

/// Writes for each of up to kMostBlockTiles whether it is even enough, at its number.
void judge_tiles(const Tiling& tiling, TileRange range, const float* x,
                 const ChannelWeights& weights, bool* verdicts);

}  // namespace tenon::nn::winograd
