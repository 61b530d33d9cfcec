#pragma once

#include <tenon/abi.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "plugin/operator_state.hpp"

namespace tenon::detail {

/// A rule for the compiler.
struct Rewrite {
  /// Whether a version of an operator has the traits that it asks for, if any.
  [[nodiscard]] bool suits(const OperatorState& version) const {
    return (version.hooks.flags & traits) == traits;
  }

  [[nodiscard]] RewriteInfo info() const {
    return {.name = name, .plugin = plugin->info.name, .op = op, .device = device, .stage = stage};
  }

  const PluginState* plugin;
  std::string name;
  std::string op;
  uint64_t traits;
  std::string device;
  int stage;
  void* data;
  TenonStatus (*apply)(TenonBuildCall*);
  bool takes_symbols;
};

/// A kind of device.
struct DeviceKind {
  const PluginState* plugin = nullptr;
  std::string name;
  TenonDeviceDef functions{};

  /// `run` is null if it has none.
  TenonKernelDef fusion{};
  std::shared_ptr<InspectedKernel> inspected_fusion;

  /// The registry's number for `name`.
  int number = -1;

  [[nodiscard]] bool has_host_memory() const {
    return (functions.flags & TENON_DEVICE_HOST_MEMORY) != 0;
  }
};

/// A file format.
struct Format {
  const PluginState* plugin;
  std::string name;
  std::vector<std::string> extensions;
  TenonFormatDef functions;
};

/// All that one plugin's entry point offered, or all that a runtime has accepted.
struct Offer {
  std::vector<std::unique_ptr<OperatorState>> operators;
  std::vector<std::unique_ptr<Implementation>> implementations;
  std::vector<std::unique_ptr<Rewrite>> rewrites;
  std::vector<std::unique_ptr<DeviceKind>> devices;
  std::vector<std::unique_ptr<Format>> formats;
  std::vector<std::pair<std::string, const void*>> interfaces;
};

/// Runs a plugin's entry point. Throws the reason if it fails or offers something invalid.
Offer collect_offer(PluginState& plugin, decltype(&tenon_plugin_entry) entry);

/// What stands for the kernels that a plugin's manifest defers, until it is opened.
Offer promised_offer(const PluginState& plugin);

/// Fills in the host's functions that an entry point uses.
void connect_registration_functions(TenonHost& host);

}  // namespace tenon::detail
