#include <tenon/format.hpp>

#include "arrays.hpp"
#include "import/graph.hpp"
#include "symbol.hpp"

namespace tenon::mxnet {
namespace {

void read_params(ReadContext& ctx) {
  for (const StoredArray& array : list_arrays(ctx, ctx.source())) {
    try {
      ctx.add_output({.name = array.name}, array.load(array.name));
    } catch (const NotATensor& failure) {
      ctx.leave_out(array.name, failure);
    }
  }
}

}  // namespace
}  // namespace tenon::mxnet

TENON_PLUGIN(mxnet, "1.0.0", plugin,
             TENON_PROVIDES_FORMATS("mxnet mxnet_params", ".json .params")
                 TENON_ON_DEMAND TENON_USES(
                     "creation elementwise index layout linalg nn recurrent reduce sort")) {
  using namespace tenon::mxnet;
  add_format(plugin, {.name = "mxnet",
                      .extensions = ".json",
                      .probe = looks_like_symbol,
                      .read_graph = import_graph});
  add_format(plugin, {.name = "mxnet_params",
                      .extensions = ".params",
                      .probe = looks_like_arrays,
                      .read_tensors = read_params});
}
