#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <tenon/sdk/context.hpp>
#include <tenon/sdk/dtype.hpp>

/// The vector code of the family. It reads weights in panels: for each step along the depth, a
/// 32-bit word for each of `Routines::panel_width` columns.
namespace tenon::quant {

inline constexpr int64_t kWordBytes = 4;

/// Every tile's height divides this.
inline constexpr int64_t kRowMultiple = 12;

/// Blocks are filled up with zeros to a multiple of this many values.
inline constexpr int64_t kBlockMultiple = 16;

/// The sums of a block no longer than this fit in 32 bits.
inline constexpr int64_t kLongestBlock = 1 << 16;

/// No two products of weights up to this size with bytes can overflow 16 bits.
inline constexpr int kNarrowWeight = 64;

/// Where the columns of one panel go, for some rows.
struct PanelOutput {
  std::byte* data;
  int64_t row_bytes;
  int64_t rows;
  int64_t columns;
};

/// Unsigned bytes times one panel of signed ones. A row of `x` is made of segments of one length,
/// each of which may be read up to the end of its last word.
struct IntegerPanel {
  const uint8_t* x;
  const int64_t* row_starts;
  std::span<const int64_t> segment_starts;
  int64_t segment_words;
  const int8_t* weights;
  bool is_narrow;

  // These have an element for each column of a whole panel.
  const int32_t* initial_sums;
  const int32_t* weight_zeros;  ///< Null if all are 0.
  const float* scales;
  const float* biases;

  const int32_t* row_sums;  ///< Needed only beside `weight_zeros`.
  sdk::DType dtype;         ///< Of the output: int32, float32 or a byte.
  float output_zero;
  PanelOutput output;
};

/// What comes before the bytes of each block of rounded activations.
struct BlockSummary {
  float scale;
  int32_t offset;  ///< What a zero point in the middle of the weights' range adds to a sum.
  float sum;       ///< Of the numbers that the bytes stand for.
};

/// Rows of whole blocks times one panel of block-quantised weights.
struct BlockPanel {
  const std::byte* x;  ///< Floats, or what `round_blocks` wrote.
  int64_t x_row_bytes;
  int64_t block_count;
  int64_t block_length;
  int bits;
  const std::byte* weights;
  const float* levels;  ///< Null, or what each value of 4 bits stands for.

  // These have an element for each block and each column of a whole panel.
  const std::byte* scales;
  const std::byte* zeros;  ///< Null if they are in the middle.
  bool has_short_scales;   ///< Whether they are bfloat16, and not float32.
  bool has_byte_zeros;     ///< Whether they are uint8, and not float32.

  const float* biases;  ///< Null, or one for each column of the output.
  PanelOutput output;
};

/// A block whose largest magnitude is below this is first divided by it, lest a reciprocal
/// overflow.
inline constexpr float kTinyPeak = 0x1p-64F;

/// One row of activations, to be rounded to signed bytes block by block.
struct BlockRow {
  const float* x;
  int64_t length;
  int64_t block_size;
  int64_t block_length;  ///< With its filling.
  int bits;              ///< Of the weights, in whose order the bytes are put.
  std::byte* rounded;
};

/// How the bytes of a tensor stand for (byte - zero) * scale.
struct ByteScale {
  float scale;
  float zero;
  bool is_signed;
};

/// Two runs of quantised numbers, and where their quantised sums go.
struct ByteSum {
  const uint8_t* left;
  const uint8_t* right;
  uint8_t* sums;
  int64_t count;
  ByteScale left_scale;
  ByteScale right_scale;
  ByteScale sum_scale;
};

/// The least and greatest of some numbers and 0. Both are NaN if any number is.
struct Range {
  float lowest;
  float highest;
};

/// The routines for one instruction set.
struct Routines {
  const char* name;
  int64_t panel_width;
  int64_t rounded_panel_width;  ///< For `multiply_rounded_blocks`.

  void (*multiply_integers)(const IntegerPanel& panel);

  /// The same, but column `n` reads only byte `n` of each segment, and takes no row sums.
  void (*multiply_depthwise)(const IntegerPanel& panel);

  int32_t (*sum_bytes)(const uint8_t* bytes, int64_t count);
  void (*round_blocks)(const BlockRow& row);
  void (*multiply_rounded_blocks)(const BlockPanel& panel);
  void (*multiply_float_blocks)(const BlockPanel& panel);
  void (*add_bytes)(const ByteSum& sum);
  Range (*find_range)(const float* x, int64_t count);
  void (*quantize_uniformly)(const float* x, int64_t count, float scale, float zero, uint8_t* y);

  /// The bodies of the operators, for integers of one byte.
  void (*quantize)(const TenonBlock* block);
  void (*dequantize)(const TenonBlock* block);
};

/// Those of each instruction set that this processor has, the fastest last.
std::span<const Routines> supported_routines();

/// The fastest, or those that the option "quant.instructions" names.
const Routines& choose_routines(const sdk::Context& ctx);

}  // namespace tenon::quant
