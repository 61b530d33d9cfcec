#pragma once

#include <cstdint>
#include <span>
#include <tenon/core/function.hpp>
#include <vector>

#include "compile/growth.hpp"

namespace tenon::detail {

/// What inference tells of a function's state: the type of each pair, how it starts, and whether it
/// grows. It never changes.
class StateTypes {
 public:
  /// What one size of a pair starts as.
  struct Start {
    enum class Kind : uint8_t {
      number,      ///< Always `number`.
      growing,     ///< 0, as calls add to it.
      renamed,     ///< 0, as its output gives it another name, which suggests the same.
      window,      ///< 0, as calls fill it up to a limit, and then drop its oldest rows.
      like_input,  ///< The size on `axis` of another input, as a batch is.
      open,        ///< Only a first call's shapes can tell.
      hidden,      ///< Like that, but inference cannot follow it, so it may grow.
    };

    Kind kind;
    int64_t number = 0;
    size_t input = 0;
    size_t axis = 0;
  };

  struct Pair {
    /// That of its input, with the dtype, rank and numbers that inference adds.
    ValueType type;

    /// One for each axis.
    std::vector<Start> sizes = {};

    /// The graph's own value for it, if its input was optional.
    Tensor start = {};
  };

  /// Rejects a pair whose output could not be its input. The graph must outlive it.
  StateTypes(const GraphBody& graph, std::span<const StatePair> pairs, const NamedTensors& starts);

  [[nodiscard]] std::span<const StatePlaces> places() const { return places_; }
  [[nodiscard]] std::span<const Pair> pairs() const { return pairs_; }

  /// Fills in the types with which the `unset` pairs start. `types` has one for each input, and all
  /// others are known. Rejects a pair with a size that calls keep, and that nothing fixes.
  void complete(std::vector<ValueType>& types, std::span<const size_t> unset) const;

 private:
  const GraphBody& graph_;
  std::vector<StatePlaces> places_;
  std::vector<Pair> pairs_;
};

}  // namespace tenon::detail
