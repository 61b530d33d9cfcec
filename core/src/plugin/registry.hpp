#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plugin/offer.hpp"

namespace tenon::detail {

/// What the opened plugins offer. It only grows, so what it hands out lasts as long as it does, and
/// a plugin can be added while other threads run.
class Registry {
 public:
  /// Takes all of an offer, or none of it and throws the reason.
  void accept(Offer offer);

  /// The highest version, or the highest not above `version`; null if there is none.
  [[nodiscard]] const OperatorState* find_operator(std::string_view name, int version) const;
  [[nodiscard]] std::vector<const OperatorState*> operators() const;

  /// The kernel that a promise stands for, or null if its plugin has not given it.
  [[nodiscard]] const Implementation* find_promised(const Implementation& promise) const;

  /// The operator with which dtypes are converted, or null.
  [[nodiscard]] const OperatorState* converter() const { return converter_.load(); }

  /// By operator, whether or not that is there.
  [[nodiscard]] std::vector<const Implementation*> implementations() const;

  /// Those for one kind of device, or without a name for any, by stage, then plugin, then name. A
  /// rule that matches by trait comes once for each operator that has it.
  [[nodiscard]] std::vector<const Rewrite*> rewrites(std::string_view device) const;

  [[nodiscard]] std::vector<const DeviceKind*> devices() const;
  [[nodiscard]] std::vector<const Format*> formats() const;
  [[nodiscard]] const void* find_interface(std::string_view name) const;

  /// Rises with every accepted offer.
  [[nodiscard]] int generation() const { return generation_.load(); }

 private:
  using Versions = std::map<int, OperatorState*, std::greater<>>;

  [[nodiscard]] OperatorState* find_exact(std::string_view name, int version) const;
  void check_conflicts(const Offer& offer) const;
  int number_for(const std::string& device);
  void publish_choices(OperatorState& op);
  void match_traits(std::span<const std::unique_ptr<Rewrite>> rules,
                    std::span<const std::unique_ptr<OperatorState>> ops);

  mutable std::shared_mutex mutex_;
  Offer accepted_;
  std::map<std::string, Versions, std::less<>> operators_;
  std::multimap<std::string, const Implementation*, std::less<>> implementations_;
  std::map<std::pair<const Rewrite*, std::string>, Rewrite> matched_rewrites_;
  std::map<std::string, int> device_numbers_;
  std::deque<Choices> published_;
  std::atomic<const OperatorState*> converter_ = nullptr;
  std::atomic<int> generation_ = 0;
};

}  // namespace tenon::detail
