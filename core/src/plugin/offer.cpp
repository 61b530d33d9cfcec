#include "plugin/offer.hpp"

#include <algorithm>

#include "base/strings.hpp"
#include "plugin/context.hpp"
#include "plugin/inspection.hpp"
#include "plugin/plugin_set.hpp"

namespace tenon::detail {

/// Checks and copies what an entry point offers.
class Registrar {
 public:
  explicit Registrar(const PluginState& plugin) : plugin_(plugin) {}

  void add(const TenonOperatorDef& definition) {
    offer.operators.push_back(std::make_unique<OperatorState>(plugin_, definition));
  }

  void add(const TenonKernelDef& definition) {
    Implementation& kernel = add_implementation(definition);
    if (definition.run == nullptr) {
      blame_plugin("its kernel for {} has no run function", quote(kernel.op));
    }
    kernel.kernel = definition;
  }

  void add(const TenonBodyDef& definition) {
    Implementation& body = add_implementation(definition);
    if (definition.block == nullptr && definition.expression == nullptr) {
      blame_plugin("its body for {} has neither a function nor an expression", quote(body.op));
    }

    body.is_body = true;
    body.expression = text_or_empty(definition.expression);
    body.preamble = text_or_empty(definition.preamble);
    body.body = definition;
    body.body.op = body.op.c_str();
    body.body.device = body.device.c_str();
    body.body.expression = definition.expression == nullptr ? nullptr : body.expression.c_str();
    body.body.preamble = definition.preamble == nullptr ? nullptr : body.preamble.c_str();
  }

  void add(const TenonRewriteDef& definition) {
    if (definition.name == nullptr || (definition.op == nullptr && definition.traits == 0) ||
        definition.apply == nullptr) {
      blame_plugin("a rewrite lacks its name, its operator or its function");
    }
    offer.rewrites.push_back(std::make_unique<Rewrite>(
        Rewrite{.plugin = &plugin_,
                .name = definition.name,
                .op = text_or_empty(definition.op),
                .traits = definition.traits,
                .device = text_or_empty(definition.device),
                .stage = definition.stage,
                .data = definition.data,
                .apply = definition.apply,
                .takes_symbols = (definition.flags & TENON_REWRITE_TAKES_SYMBOLS) != 0}));
  }

  void add(const TenonDeviceDef& definition) {
    if (definition.name == nullptr || definition.open == nullptr ||
        definition.allocate == nullptr || definition.deallocate == nullptr ||
        definition.copy == nullptr) {
      blame_plugin("a device lacks its name, or one of open, allocate, deallocate and copy");
    }

    DeviceKind& kind = *offer.devices.emplace_back(std::make_unique<DeviceKind>());
    kind.plugin = &plugin_;
    kind.name = definition.name;
    kind.functions = definition;
    if (definition.fusion != nullptr) {
      kind.fusion = read_struct(definition.fusion);
      kind.fusion.flags |= TENON_KERNEL_STRIDED;
    }
  }

  void add(const TenonFormatDef& definition) {
    if (definition.name == nullptr) {
      blame_plugin("a format has no name");
    }
    offer.formats.push_back(std::make_unique<Format>(
        Format{.plugin = &plugin_,
               .name = definition.name,
               .extensions = split(text_or_empty(definition.extensions), ' '),
               .functions = definition}));
  }

  // This release understands no optional interface itself, but plugins can find each other's.
  void add(const TenonInterfaceDef& definition) {
    const std::string name = text_or_empty(definition.name);
    if (definition.must_understand != 0) {
      raise(ErrorCode::unsupported, "it needs the interface {}, which this Tenon does not know",
            quote(name));
    }
    offer.interfaces.emplace_back(name, definition.table);
  }

  /// Gives the offer up, once it is whole.
  Offer finish() {
    for (const auto& added : offer.implementations) {
      added->is_foreign = std::ranges::none_of(offer.operators, [&](const auto& op) {
        return op->schema.name == added->op && op->schema.version == added->op_version;
      });
      added->yields = added->yields || !added->is_foreign;
    }
    if (const auto& inspector = plugin_.owner->options().inspector) {
      submit_to_inspector(offer, *inspector);
    }
    return std::move(offer);
  }

  Offer offer;

 private:
  template <typename Definition>
  Implementation& add_implementation(const Definition& definition) {
    if (definition.op == nullptr || definition.device == nullptr) {
      blame_plugin("a kernel or body names no operator, or no device");
    }

    Implementation& added = *offer.implementations.emplace_back(std::make_unique<Implementation>());
    added.plugin = &plugin_;
    added.op = definition.op;
    added.op_version = std::max(definition.op_version, 1);
    added.device = definition.device;
    added.dtypes = DTypeSet::from_bits(definition.dtypes & sdk::kAllDTypes.bits);
    added.priority = definition.priority;
    added.revision = definition.revision;
    added.number = static_cast<int>(offer.implementations.size()) - 1;
    added.yields = plugin_.manifest.yields || (definition.flags & TENON_KERNEL_YIELDS) != 0;
    return added;
  }

  const PluginState& plugin_;
};

namespace {

template <typename Definition>
TenonStatus add_definition(TenonContext* context, const Definition* definition) {
  Context& self = Context::of(context);
  return self.serve([&] {
    if (self.registrar == nullptr) {
      blame_plugin("only the entry point may add definitions");
    }
    self.registrar->add(read_struct(definition));
  });
}

}  // namespace

void connect_registration_functions(TenonHost& host) {
  host.add_operator = add_definition;
  host.add_kernel = add_definition;
  host.add_body = add_definition;
  host.add_rewrite = add_definition;
  host.add_device = add_definition;
  host.add_format = add_definition;
  host.add_interface = add_definition;
}

Offer promised_offer(const PluginState& plugin) {
  Registrar registrar(plugin);
  for (const DeferredKernel& kernel : plugin.manifest.kernels) {
    TenonKernelDef definition{};
    definition.op = kernel.op.c_str();
    definition.device = kernel.device.c_str();
    definition.dtypes = kernel.dtypes.bits;
    definition.priority = kernel.priority;
    definition.flags = TENON_KERNEL_STRIDED;
    definition.prepare =
        definition.run = [](TenonKernelCall*) -> TenonStatus { return TENON_DECLINED; };
    registrar.add(definition);
    registrar.offer.implementations.back()->is_promise = true;
  }
  return registrar.finish();
}

const TenonKernelDef& Implementation::promised_kernel() const {
  PluginSet& plugins = *plugin->owner;
  plugins.loader().open_deferred([this](const Manifest& one) { return &one == &plugin->manifest; });
  if (const Implementation* kept = plugins.registry().find_promised(*this)) {
    return kept->kernel;
  }

  plugins.warn_once(format("plugin {} does not give the kernel for {} that its manifest names{}",
                           quote(plugin->info.name), quote(op),
                           plugin->info.reason.empty() ? "" : ": " + plugin->info.reason));
  return kernel;
}

Offer collect_offer(PluginState& plugin, decltype(&tenon_plugin_entry) entry) {
  Registrar registrar(plugin);
  Context context(plugin, nullptr);
  context.registrar = &registrar;

  TenonPluginCall call{.struct_size = sizeof(TenonPluginCall),
                       .reserved = 0,
                       .context = &context,
                       .state = nullptr,
                       .release = nullptr};
  const TenonStatus status = entry(&plugin.owner->host_table(), &call);
  plugin.state = call.state;
  plugin.release = call.release;
  context.require_success(status);
  return registrar.finish();
}

}  // namespace tenon::detail
