#include <fmt/format.h>

#include "generate/schema_text.hpp"
#include "opctl/command.hpp"
#include "opctl/devices.hpp"
#include "opctl/json.hpp"
#include "opctl/precedence.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

Json json_of(DTypeSet dtypes) {
  std::vector<Json> names;
  for (const DType dtype : sdk::kDTypes) {
    if (dtypes.contains(dtype)) {
      names.emplace_back(dtype);
    }
  }
  return names;
}

Json json_of(const Slot& slot) {
  return Json::object({{"name", slot.name},
                       {"dtypes", json_of(slot.dtypes)},
                       {"optional", slot.optional},
                       {"variadic", slot.variadic},
                       {"contents", slot.contents},
                       {"shape_only", slot.shape_only}});
}

Json json_of(const AttributeSchema& attribute) {
  Json json = Json::object({{"name", attribute.name},
                            {"type", name_of(attribute.kind)},
                            {"required", attribute.required}});
  if (has_default(attribute)) {
    json.set("default", to_string(*attribute.default_value));
  }
  if (attribute.range) {
    json.set("minimum", attribute.range->minimum);
    json.set("maximum", attribute.range->maximum);
  }
  if (!attribute.choices.empty()) {
    json.set("choices", attribute.choices);
  }
  return json;
}

Json json_of(const KernelInfo& kernel) {
  return Json::object({{"device", kernel.device},
                       {"plugin", kernel.plugin},
                       {"dtypes", json_of(kernel.dtypes)},
                       {"priority", kernel.priority},
                       {"fusable", kernel.fusable},
                       {"strided", kernel.strided},
                       {"yields", kernel.yields}});
}

Json json_of(const Winner& winner) {
  return Json::object({{"device", winner.device},
                       {"dtypes", json_of(winner.dtypes)},
                       {"plugin", winner.plugin},
                       {"reason", winner.reason}});
}

template <typename Item>
Json json_of(const std::vector<Item>& items) {
  std::vector<Json> list;
  list.reserve(items.size());
  for (const Item& item : items) {
    list.push_back(json_of(item));
  }
  return list;
}

/// The kernels, with those that differ only in their dtypes joined into one.
std::vector<KernelInfo> merged_kernels(const Operator& op) {
  std::vector<KernelInfo> merged;
  for (const KernelInfo& kernel : op.kernels()) {
    KernelInfo* last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && last->device == kernel.device && last->plugin == kernel.plugin &&
        last->priority == kernel.priority && last->fusable == kernel.fusable &&
        last->strided == kernel.strided && last->yields == kernel.yields) {
      last->dtypes = last->dtypes | kernel.dtypes;
    } else {
      merged.push_back(kernel);
    }
  }
  return merged;
}

Json json_of(const Operator& op, const std::vector<std::string>& devices) {
  const Schema& schema = op.schema();
  const Json example =
      Json::object({{"arguments", schema.example_arguments}, {"results", schema.example_results}});
  return Json::object({{"name", schema.name},
                       {"version", schema.version},
                       {"plugin", schema.plugin},
                       {"plugin_version", schema.plugin_version},
                       {"doc", schema.doc},
                       {"signature", signature(schema)},
                       {"inputs", json_of(schema.inputs)},
                       {"attributes", json_of(schema.attributes)},
                       {"outputs", json_of(schema.outputs)},
                       {"example", example},
                       {"traits", traits(schema)},
                       {"gradient", gradient_source(schema)},
                       {"devices", devices},
                       {"kernels", json_of(merged_kernels(op))},
                       {"winners", json_of(winners_of(op))}});
}

void print_description(const Operator& op, const std::vector<std::string>& devices) {
  const Schema& schema = op.schema();
  fmt::print("{}\n\n{}\n\n", printable(signature(schema)), printable(schema.doc));

  Table parameters;
  for (const ParameterText& parameter : parameter_texts(schema)) {
    parameters.add({parameter.role, parameter.name, parameter.type, parameter.notes});
  }
  parameters.print("  ");
  fmt::print("\n");

  Table facts;
  if (!schema.example_results.empty()) {
    facts.add({"example", example_text(schema)});
  }
  facts.add({"plugin", schema.plugin + " " + schema.plugin_version});
  facts.add({"version", std::to_string(schema.version)});
  facts.add({"traits", traits(schema).empty() ? "none" : joined(traits(schema))});
  facts.add({"devices", devices.empty() ? "none" : joined(devices)});
  for (const KernelInfo& kernel : merged_kernels(op)) {
    facts.add({"kernel", fmt::format("{}: {} (plugin {}, priority {}{}{})", kernel.device,
                                     to_string(kernel.dtypes), kernel.plugin, kernel.priority,
                                     kernel.fusable ? ", fusable" : "",
                                     kernel.strided ? ", any strides" : "")});
  }
  for (const Winner& winner : winners_of(op)) {
    facts.add({"wins", fmt::format("{}: {}: plugin {} ({})", winner.device,
                                   to_string(winner.dtypes), winner.plugin, winner.reason)});
  }
  facts.print("  ");
}

class DescribeCommand : public Command {
 public:
  Options options() override {
    return {{.name = "OP", .target = &name_, .help = "The operator's name", .required = true},
            {.name = "--op-version",
             .target = &version_,
             .help = "Take the highest version not above this",
             .value = "N",
             .minimum = 1}};
  }

  void run(const Settings& settings) override {
    const Runtime runtime = settings.open_runtime();
    runtime.load_deferred();
    const Operator op = runtime.op(name_, version_);
    const std::vector<std::string> devices = devices_of(op, available_devices(runtime));

    if (settings.json) {
      json_of(op, devices).print();
    } else {
      print_description(op, devices);
    }
  }

 private:
  std::string name_;
  int version_ = 0;
};

const CommandRegistration<DescribeCommand> kDescribe(
    "describe",
    {.summary =
         "Show an operator's inputs, attributes, example and kernels, and which of them wins",
     .examples = {"opctl describe stack",
                  "opctl describe acme.rms_norm --plugin libacme_ops.so --json"}});

}  // namespace
}  // namespace tenon::opctl
