#include "call/diagnosis.hpp"

#include <algorithm>
#include <new>
#include <tenon/sdk/failure.hpp>

#include "base/strings.hpp"

namespace tenon::detail {
namespace {

constexpr size_t kMostInputRows = 12;

std::string heading_of(const CallSite& site) {
  const Schema& schema = site.op->schema;
  const std::string plugin = format("plugin {} {}", schema.plugin, schema.plugin_version);
  return site.node.empty() ? format("{} ({})", schema.name, plugin)
                           : format("{} ({}, {})", printable(site.node), schema.name, plugin);
}

std::string input_label(const OperatorState& op, size_t input) {
  if (op.schema.inputs.empty()) {
    return "?";
  }
  const Slot& slot = op.input_slot(input);
  return slot.variadic ? format("{}[{}]", slot.name, input - op.fixed_inputs) : slot.name;
}

std::string input_table(const CallSite& site) {
  const size_t shown = std::min(site.inputs.size(), kMostInputRows);
  size_t label_width = 0;
  size_t type_width = 0;
  for (size_t index = 0; index < shown; ++index) {
    if (!site.inputs[index].type.empty()) {
      label_width = std::max(label_width, input_label(*site.op, index).size());
      type_width = std::max(type_width, site.inputs[index].type.size());
    }
  }

  std::string table;
  for (size_t index = 0; index < shown; ++index) {
    const auto& [type, origin] = site.inputs[index];
    if (!type.empty()) {
      table += format("\n  {:{}}  {:{}}{}", input_label(*site.op, index), label_width, type,
                      origin.empty() ? 1 : type_width + 3, origin);
    }
  }
  if (shown < site.inputs.size()) {
    table += format("\n  and {} more", site.inputs.size() - shown);
  }
  return table;
}

Error located(const Error& error, const CallSite& site) {
  if (!error.op().empty()) {
    return {error.code(), format("{}\n  inside {}", error.what(), heading_of(site)), error.op(),
            error.cause()};
  }

  std::string message = format("{}: {}{}", heading_of(site), error.cause(), input_table(site));
  const std::string_view details = std::string_view(error.what()).substr(error.cause().size());
  for (const std::vector<std::string>& lines : {split(details, '\n'), site.notes}) {
    for (const std::string& line : lines) {
      message += "\n  " + line;
    }
  }
  return {error.code(), message, site.op->schema.name, error.cause()};
}

}  // namespace

CallSite site_of(const OperatorState& op, Inputs inputs) {
  CallSite site{.op = &op};
  for (const TenonTensor* input : inputs) {
    site.inputs.push_back({.type = input == nullptr ? "" : type_text(*input)});
  }
  return site;
}

void rethrow_at(const CallSite& site) {
  try {
    throw;
  } catch (const Error& error) {
    throw located(error, site);
  } catch (const sdk::Failure& failure) {
    throw located(Error(code_of(failure.status()), failure.what()), site);
  } catch (const std::bad_alloc&) {
    throw located(Error(ErrorCode::out_of_memory, "out of memory"), site);
  }
}

}  // namespace tenon::detail
