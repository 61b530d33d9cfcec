/// What a computation was given, as far as that decides how much rounding may change its results.
#pragma once

#include <cstdint>

#include "opctl/check/case.hpp"
#include "opctl/check/random.hpp"

namespace tenon::opctl::check {

/// How two computations of one thing are related.
enum class Kinship : uint8_t {
  same_formula,   ///< One author's code, run in two ways.
  replacement,    ///< A kernel, and the one that it stands in for.
  other_formula,  ///< A kernel and a decomposition, or a graph and its rewritten form.
};

struct Evidence {
  void add_input(const Operand& operand);

  /// An attribute, or an input that the hooks read.
  void add_parameter(const Operand& operand);

  Kinship kinship = Kinship::same_formula;
  bool is_elementwise = false;

  /// Whether its results may jump, as at a threshold, and must then be right at round numbers.
  bool has_exact_edges = false;

  /// Whether an input has an axis of size 2. A norm of two numbers is the same wherever they lie,
  /// so no nudge shows how much their difference cancels.
  bool has_pairs = false;

  DTypeSet dtypes = {};
  int float_inputs = 0;
  int64_t most_elements = 1;

  /// Of the finite numbers.
  Number largest = 0;
  bool are_all_powers_of_two = true;

  bool has_nan = false;
  bool has_infinity = false;
};

/// The case's settings with the schema's real defaults spelt out, since rounding touches them too.
Case with_real_defaults(const Schema& schema, Case call);

Evidence evidence_of(const Schema& schema, const Case& call, Kinship kinship);

/// Moves floats by a few units in their last place, as rounding might have.
class Nudge {
 public:
  struct Options {
    Number epsilon;

    /// Whether equal numbers stay equal within an operand, and across operands too.
    bool keeps_ties;
    bool keeps_ties_across;
  };

  static constexpr int kTurns = 6;

  /// The nudges of turns 0 and 1, 2 and 3, and so on are opposites.
  Nudge(const Options& options, int turn) : options_(options), turn_(turn), random_(turn / 2) {}

  void move_input(Operand& operand) { move(operand, false); }

  /// A short number, such as 2 or 0.25, was not rounded, and stays.
  void move_parameter(Operand& operand) { move(operand, true); }

  [[nodiscard]] Case moved(const Schema& schema, const Case& call);

 private:
  void move(Operand& operand, bool spares_short_numbers);

  Options options_;
  int turn_;
  Random random_;
  uint64_t salt_ = 0;
};

}  // namespace tenon::opctl::check
