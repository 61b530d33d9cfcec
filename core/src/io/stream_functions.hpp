#pragma once

#include <tenon/abi.h>

namespace tenon::detail {

/// Fills in the host's functions with which formats read and write streams.
void connect_stream_functions(TenonHost& host);

}  // namespace tenon::detail
