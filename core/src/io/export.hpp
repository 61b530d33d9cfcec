#pragma once

#include <tenon/abi.h>

#include <memory>
#include <string>
#include <vector>

#include "base/stream.hpp"
#include "builder/builder.hpp"
#include "plugin/offer.hpp"

namespace tenon::detail {

/// A name as a writer is given it. One that a C string would cut short is rejected.
const char* name_to_write(const std::string& name);

/// The host's side of the call of a writer of a graph.
class ExportCall : public TenonWriteGraphCall {
 public:
  ExportCall(const Format& format, Context& context, Stream& sink, const TenonGraph& graph);

  /// The graph in the operators that the format writes. The view lasts as long as the call.
  const TenonGraphView& show(const TenonGraph& shown);

 private:
  const Format& format_;
  std::vector<std::unique_ptr<TenonBuilder>> views_;
};

/// Fills in the host's functions that writers of graphs use.
void connect_writer_functions(TenonHost& host);

}  // namespace tenon::detail
