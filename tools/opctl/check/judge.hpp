/// Tells a wrong result from one that differs by rounding alone.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "opctl/check/arrays.hpp"
#include "opctl/check/evidence.hpp"

namespace tenon::opctl::check {

/// One of two computations that should agree.
struct Contestant {
  const Arrays& outputs;

  /// Computes it from nudged numbers, which shows how well it is conditioned; nothing if that
  /// fails. It is null for one whose results may vary by a fault.
  std::function<std::optional<Arrays>(Nudge&)> repeat = nullptr;
};

struct Judgement {
  /// Such as "y[0, 1] is 3. instead of 4.".
  std::optional<std::string> difference = std::nullopt;

  /// False if they differ in a case where rounding may decide every element.
  bool is_conclusive = true;
};

/// `names` are those of the expected outputs. Between two formulas, the expected one tells how well
/// the case is conditioned.
Judgement judge(const Evidence& evidence, const std::vector<std::string>& names,
                const Contestant& actual, const Contestant& expected);

}  // namespace tenon::opctl::check
