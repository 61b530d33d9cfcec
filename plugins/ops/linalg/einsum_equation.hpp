#pragma once

#include <span>
#include <string>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::linalg {

/// An equation such as "...ij,jk->...ik", with one label for each axis. The axes of an ellipsis are
/// labelled with control characters, counted from the right.
struct EinsumEquation {
  EinsumEquation(std::string_view text, std::span<const int64_t> ranks);

  std::vector<std::string> inputs;
  std::string output;
};

}  // namespace tenon::linalg
