/// Which of an operator's kernels takes a call, and why.
#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::opctl {

/// Why one kernel comes before another, such as "its priority 1 is above 0".
std::string precedence_text(const KernelInfo& first, const KernelInfo& second);

/// The plugin whose kernel is asked first on a device, for some dtypes.
struct Winner {
  std::string device;
  DTypeSet dtypes;
  std::string plugin;
  std::string reason;
};

std::vector<Winner> winners_of(const Operator& op);

}  // namespace tenon::opctl
