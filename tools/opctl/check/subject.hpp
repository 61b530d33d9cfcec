#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/check/guarded_allocator.hpp"
#include "opctl/check/watcher.hpp"
#include "opctl/settings.hpp"

namespace tenon::opctl::check {

/// A runtime of one thread, whose memory is guarded and whose plugins are watched.
Runtime open_watched(const Settings& settings, const std::shared_ptr<GuardedAllocator>& allocator,
                     const std::shared_ptr<Watcher>& watcher);

/// The operator under check.
struct Subject {
  /// `devices` are those on which it may be checked.
  Subject(const Settings& settings, const std::string& name, int version,
          const std::vector<std::string>& devices);

  std::shared_ptr<GuardedAllocator> allocator;
  std::shared_ptr<Watcher> watcher;
  Runtime runtime;
  Operator op;
  const Schema& schema;
  std::unique_ptr<Fences> fences;

  /// Where the results that all others must match come from: the host, if the operator runs there.
  Device home;
  std::vector<Device> other_devices;

  /// Its kernels and bodies at home.
  std::vector<KernelInfo> kernels;

  /// If any of those is a guest, from another plugin: a runtime that lacks the guests.
  std::optional<Runtime> without_guests;
};

}  // namespace tenon::opctl::check
