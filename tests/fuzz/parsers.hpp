#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace tenon::test {

/// Gives bytes to the parser that `target` names: "shape", "manifest", or a file's extension. Bad
/// input must end in an Error that does not blame a plugin; anything else aborts.
void feed_parser(const std::string& target, std::span<const std::byte> bytes);

}  // namespace tenon::test
