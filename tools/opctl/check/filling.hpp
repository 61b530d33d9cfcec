/// The elements of the inputs that the hooks do not read.
#pragma once

#include <array>

#include "opctl/check/case.hpp"
#include "opctl/check/random.hpp"

namespace tenon::opctl::check {

/// The kinds of floats, each of which brings out faults that the others hide.
enum class Floats : uint8_t {
  coarse,     ///< Sixteenths up to 4, which every dtype holds exactly, and which often tie.
  fractions,  ///< Between 0 and 1, as probabilities and relative places are.
  fine,       ///< With all of float32's digits, so that no table or shorter dtype holds them.
  wide,       ///< From a thousandth to a hundred, where approximations end.
  huge,       ///< Up to the end of float16, where exponentials overflow.
  round,      ///< 0 and powers of two, on which thresholds lie.
  tails,      ///< From 4 to 16, where curves flatten and results get small.
  far_above,  ///< Close together around 1000, so that a large mean hides a small spread.
  far_below,  ///< The same around -1000, where every exponential is 0.
  with_nan,
  with_infinities,
};

inline constexpr std::array kAllFloats = {
    Floats::coarse,    Floats::fractions, Floats::fine,           Floats::wide,
    Floats::huge,      Floats::round,     Floats::tails,          Floats::far_above,
    Floats::far_below, Floats::with_nan,  Floats::with_infinities};

/// Whether an input's slot takes long integers but no floats, as one for indices does.
bool takes_indices(const Slot& slot);

/// Fills an operand, unless it is not of floats.
void fill_floats(Operand& operand, Floats kind, bool is_positive, Random& random);

/// Fills the floats of a case, and leaves its integers.
void fill_floats(const Schema& schema, Case& call, Floats kind, Random& random);

/// Gives them all finite numbers, most often small ones.
void fill_ordinary(const Schema& schema, Case& call, Random& random);

/// Puts NaN, infinities, zeros and the ends of integer dtypes among them.
void add_special_elements(const Schema& schema, Case& call, Random& random);

/// Makes nearly all elements of an operand differ, and lie far apart.
void fill_distinct(Operand& operand, Random& random);

/// Makes each vector of indices rise from 0 to the first input's length, as offsets of rows do.
void fill_offsets(const Schema& schema, Case& call);

/// The case with other elements, which are likely to be as valid as its own.
Case decoy_of(const Schema& schema, Case call);

}  // namespace tenon::opctl::check
