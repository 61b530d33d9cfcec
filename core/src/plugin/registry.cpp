#include "plugin/registry.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <ranges>
#include <set>
#include <tuple>

#include "base/strings.hpp"

namespace tenon::detail {
namespace {

template <typename Item>
std::vector<const Item*> pointers_of(const std::vector<std::unique_ptr<Item>>& items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const auto& item : items) {
    pointers.push_back(item.get());
  }
  return pointers;
}

template <typename Item>
void move_all(std::vector<Item>& from, std::vector<Item>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

template <typename Item>
void check_distinct(const std::vector<std::unique_ptr<Item>>& offered,
                    const std::vector<std::unique_ptr<Item>>& accepted, std::string_view what) {
  std::vector<const Item*> earlier = pointers_of(accepted);
  for (const auto& item : offered) {
    const auto twin = std::ranges::find(earlier, item->name, &Item::name);
    if (twin != earlier.end()) {
      reject("the {} {} is already provided by plugin '{}'", what, quote(item->name),
             (*twin)->plugin->info.name);
    }
    earlier.push_back(item.get());
  }
}

bool is_promise_of(const Implementation& promise, const Implementation& kernel) {
  return promise.is_promise && promise.plugin == kernel.plugin && promise.device == kernel.device &&
         promise.priority == kernel.priority && promise.dtypes == kernel.dtypes &&
         promise.op_version == kernel.op_version;
}

template <typename Implementations>
void erase_promises(Implementations& all, const Implementation& kernel) {
  for (auto [entry, last] = all.equal_range(kernel.op); entry != last;) {
    entry = is_promise_of(*entry->second, kernel) ? all.erase(entry) : std::next(entry);
  }
}

}  // namespace

void Registry::accept(Offer offer) {
  const std::unique_lock lock(mutex_);
  check_conflicts(offer);

  std::set<OperatorState*> changed;
  for (const auto& op : offer.operators) {
    operators_[op->schema.name][op->schema.version] = op.get();
    changed.insert(op.get());
  }
  for (const auto& implementation : offer.implementations) {
    implementation->device_kind = number_for(implementation->device);
    erase_promises(implementations_, *implementation);
    implementations_.emplace(implementation->op, implementation.get());
    changed.insert(find_exact(implementation->op, implementation->op_version));
  }
  for (const auto& device : offer.devices) {
    device->number = number_for(device->name);
  }

  // A kernel for an operator that is not there waits until it is.
  changed.erase(nullptr);
  for (OperatorState* op : changed) {
    publish_choices(*op);
  }
  for (const auto& op : offer.operators) {
    if ((op->hooks.flags & TENON_OPERATOR_CONVERTS) != 0 && converter_ == nullptr) {
      converter_ = op.get();
    }
  }

  match_traits(accepted_.rewrites, offer.operators);
  move_all(offer.operators, accepted_.operators);
  match_traits(offer.rewrites, accepted_.operators);
  move_all(offer.implementations, accepted_.implementations);
  move_all(offer.rewrites, accepted_.rewrites);
  move_all(offer.devices, accepted_.devices);
  move_all(offer.formats, accepted_.formats);
  move_all(offer.interfaces, accepted_.interfaces);
  ++generation_;
}

void Registry::check_conflicts(const Offer& offer) const {
  std::set<std::pair<std::string_view, int>> seen;
  for (const auto& op : offer.operators) {
    const Schema& schema = op->schema;
    if (const OperatorState* twin = find_exact(schema.name, schema.version)) {
      reject("operator '{}' (version {}) is already provided by plugin '{}'", schema.name,
             schema.version, twin->schema.plugin);
    }
    if (!seen.emplace(schema.name, schema.version).second) {
      blame_plugin("it defines operator '{}' (version {}) twice", schema.name, schema.version);
    }
  }
  check_distinct(offer.devices, accepted_.devices, "device");
  check_distinct(offer.formats, accepted_.formats, "format");
}

int Registry::number_for(const std::string& device) {
  return device_numbers_.emplace(device, device_numbers_.size()).first->second;
}

void Registry::publish_choices(OperatorState& op) {
  Choices& choices = published_.emplace_back();
  const auto [first, last] = implementations_.equal_range(op.schema.name);
  for (auto entry = first; entry != last; ++entry) {
    const Implementation* candidate = entry->second;
    if (candidate->op_version == op.schema.version &&
        (!candidate->is_body || op.schema.elementwise)) {
      choices.all.push_back(candidate);
    }
  }

  std::ranges::stable_sort(choices.all, [](const auto* left, const auto* right) {
    return std::tie(right->priority, left->plugin->info.name) <
           std::tie(left->priority, right->plugin->info.name);
  });
  for (const Implementation* candidate : choices.all) {
    for (const DType dtype : sdk::kDTypes) {
      if (candidate->dtypes.contains(dtype)) {
        choices.by_dtype[static_cast<size_t>(dtype)].push_back(candidate);
      }
    }
  }
  op.publish(choices);
}

void Registry::match_traits(std::span<const std::unique_ptr<Rewrite>> rules,
                            std::span<const std::unique_ptr<OperatorState>> ops) {
  for (const auto& rule : rules) {
    for (const auto& op : ops) {
      if (rule->traits != 0 && rule->suits(*op)) {
        Rewrite matched = *rule;
        matched.op = op->schema.name;
        matched_rewrites_.try_emplace({rule.get(), op->schema.name}, std::move(matched));
      }
    }
  }
}

const Implementation* Registry::find_promised(const Implementation& promise) const {
  const std::shared_lock lock(mutex_);
  for (auto [entry, last] = implementations_.equal_range(promise.op); entry != last; ++entry) {
    const Implementation& kernel = *entry->second;
    if (!kernel.is_promise && !kernel.is_body && is_promise_of(promise, kernel)) {
      return &kernel;
    }
  }
  return nullptr;
}

OperatorState* Registry::find_exact(std::string_view name, int version) const {
  const auto versions = operators_.find(name);
  const bool exists = versions != operators_.end() && versions->second.contains(version);
  return exists ? versions->second.at(version) : nullptr;
}

const OperatorState* Registry::find_operator(std::string_view name, int version) const {
  const std::shared_lock lock(mutex_);
  const auto versions = operators_.find(name);
  if (versions == operators_.end()) {
    return nullptr;
  }
  const auto found = versions->second.lower_bound(version == 0 ? INT32_MAX : version);
  return found == versions->second.end() ? nullptr : found->second;
}

std::vector<const OperatorState*> Registry::operators() const {
  const std::shared_lock lock(mutex_);
  std::vector<const OperatorState*> all;
  for (const auto& [name, versions] : operators_) {
    for (const auto& [version, op] : std::views::reverse(versions)) {
      all.push_back(op);
    }
  }
  return all;
}

std::vector<const Implementation*> Registry::implementations() const {
  const std::shared_lock lock(mutex_);
  const auto all = std::views::values(implementations_);
  return {all.begin(), all.end()};
}

std::vector<const Rewrite*> Registry::rewrites(std::string_view device) const {
  const std::shared_lock lock(mutex_);
  std::vector<const Rewrite*> rules = pointers_of(accepted_.rewrites);
  std::erase_if(rules, [](const Rewrite* rule) { return rule->traits != 0; });
  for (const auto& [key, rule] : matched_rewrites_) {
    rules.push_back(&rule);
  }
  std::erase_if(rules, [device](const Rewrite* rule) {
    return !device.empty() && !rule->device.empty() && rule->device != device;
  });
  std::ranges::stable_sort(rules, {}, [](const Rewrite* rule) {
    return std::tie(rule->stage, rule->plugin->info.name, rule->name);
  });
  return rules;
}

std::vector<const DeviceKind*> Registry::devices() const {
  const std::shared_lock lock(mutex_);
  return pointers_of(accepted_.devices);
}

std::vector<const Format*> Registry::formats() const {
  const std::shared_lock lock(mutex_);
  return pointers_of(accepted_.formats);
}

const void* Registry::find_interface(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  for (const auto& [offered, table] : accepted_.interfaces) {
    if (offered == name) {
      return table;
    }
  }
  return nullptr;
}

}  // namespace tenon::detail
