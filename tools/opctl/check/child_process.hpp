#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tenon::opctl::check {

/// What a child tells its parent: a kind, and then what that kind carries.
using Message = std::vector<std::string>;
using Send = std::function<void(const Message&)>;

/// How a child ended.
struct Ending {
  enum class Kind : uint8_t { finished, crashed, hung };

  Kind kind = Kind::finished;

  /// Such as "it dies of SIGSEGV (Segmentation fault)".
  std::string description = {};
};

/// Runs `work` in a copy of this process, which must have one thread, and passes what it sends to
/// `receive`. The child is killed when it sends nothing for `seconds`. An exception that `work`
/// throws is thrown here, as a std::runtime_error.
Ending run_in_child(const std::function<void(const Send&)>& work, const Send& receive,
                    double seconds);

}  // namespace tenon::opctl::check
