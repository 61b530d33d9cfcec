/// A safetensors file is the length of its header in 8 bytes, the header in JSON, and then the
/// elements of every tensor, without gaps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tenon/sdk/axis_vector.hpp>
#include <tenon/sdk/dtype.hpp>
#include <vector>

namespace tenon::safetensors {

/// What the header says of one tensor. Its offsets count from the end of the header.
struct Entry {
  std::string name;
  sdk::DType dtype;
  sdk::Extents shape;
  uint64_t begin;
  uint64_t end;

  /// The file's word for a dtype that Tenon lacks, in quotes.
  std::string foreign_dtype = {};
};

/// Text from the file in quotes, with JSON's escapes for what a terminal would act on.
std::string in_quotes(const std::string& text);

/// The entries in the order of their elements, which they are checked to cover exactly.
std::vector<Entry> parse_header(std::string_view text, uint64_t data_bytes);

/// Padded so that the elements start at a multiple of 8.
std::string format_header(const std::vector<Entry>& entries);

}  // namespace tenon::safetensors
