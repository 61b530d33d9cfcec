#pragma once

#include <memory>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/check/guarded_allocator.hpp"
#include "opctl/settings.hpp"

namespace tenon::opctl::check {

/// The operator under check, in a runtime with one thread and in one with several.
struct Subject {
  /// `devices` are those on which it may be checked.
  Subject(const Settings& settings, const std::string& name, int version,
          const std::vector<std::string>& devices);

  std::shared_ptr<GuardedAllocator> allocator;
  Runtime runtime;
  Runtime threaded_runtime;
  Operator op;
  Operator threaded_op;
  const Schema& schema;

  /// Where the results that all others must match come from: the host, if the operator runs there.
  Device home;
  std::vector<Device> other_devices;
};

}  // namespace tenon::opctl::check
