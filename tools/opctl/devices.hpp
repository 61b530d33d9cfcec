#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::opctl {

/// The kinds of device of which there is at least one.
std::vector<std::string> available_devices(const Runtime& runtime);

/// The devices that have a kernel or body for an operator. A view or a decomposition adds all that
/// are `available`.
std::vector<std::string> devices_of(const Operator& op, const std::vector<std::string>& available);

}  // namespace tenon::opctl
