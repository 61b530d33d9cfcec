#pragma once

#include <tenon/abi.h>

namespace tenon::detail {

/// The functions that every plugin is given.
const TenonHost& host_table();

// Each part of the core fills in its own share of the table.
void connect_context_functions(TenonHost& host);
void connect_registration_functions(TenonHost& host);
void connect_dim_functions(TenonHost& host);
void connect_hook_functions(TenonHost& host);
void connect_kernel_functions(TenonHost& host);
void connect_builder_functions(TenonHost& host);
void connect_reader_functions(TenonHost& host);
void connect_writer_functions(TenonHost& host);
void connect_stream_functions(TenonHost& host);

}  // namespace tenon::detail
