#pragma once

#include <tenon/abi.h>

namespace tenon::detail {

/// The functions that every plugin is given. Each layer of the core fills in its own share.
const TenonHost& host_table();

}  // namespace tenon::detail
