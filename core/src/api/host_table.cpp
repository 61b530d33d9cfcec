#include "api/host_table.hpp"

#include "builder/builder.hpp"
#include "call/hooks.hpp"
#include "call/kernel.hpp"
#include "dims/dim_store.hpp"
#include "infer/subgraph.hpp"
#include "io/export.hpp"
#include "io/import_builder.hpp"
#include "io/stream_functions.hpp"
#include "plugin/context.hpp"
#include "plugin/offer.hpp"

namespace tenon::detail {

const TenonHost& host_table() {
  static const TenonHost table = [] {
    TenonHost host{};
    host.struct_size = sizeof(TenonHost);
    host.abi_major = TENON_ABI_MAJOR;
    host.abi_minor = TENON_ABI_MINOR;

    connect_context_functions(host);
    connect_registration_functions(host);
    connect_dim_functions(host);
    connect_hook_functions(host);
    connect_subgraph_functions(host);
    connect_kernel_functions(host);
    connect_builder_functions(host);
    connect_reader_functions(host);
    connect_writer_functions(host);
    connect_stream_functions(host);
    return host;
  }();
  return table;
}

}  // namespace tenon::detail
