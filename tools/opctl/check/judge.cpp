#include "opctl/check/judge.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "opctl/check/compare.hpp"

namespace tenon::opctl::check {
namespace {

/// Beyond this, inputs may cancel each other, or a short sum outgrows a short computation.
constexpr Number kModerate = 16;

struct FloatFormat {
  DType dtype;
  Number epsilon;
  Number highest;
};

/// From the coarsest.
constexpr std::array<FloatFormat, 4> kFloatFormats = {{{DType::bfloat16, 0x1p-7, FLT_MAX},
                                                       {DType::float16, 0x1p-10, 65504},
                                                       {DType::float32, 0x1p-23, FLT_MAX},
                                                       {DType::float64, 0x1p-52, DBL_MAX}}};

/// What the dtypes, sizes and magnitudes of a case allow, before anything is measured.
class Leeway {
 public:
  Leeway(const Evidence& evidence, const Arrays& expected)
      : evidence_(evidence), terms_(evidence.is_elementwise ? 1 : evidence.most_elements) {
    DTypeSet dtypes = evidence.dtypes;
    for (const Array& output : expected) {
      dtypes = dtypes | output.dtype;
    }
    for (const FloatFormat& format : kFloatFormats) {
      if (dtypes.contains(format.dtype)) {
        epsilon = std::max(epsilon, format.epsilon);
        highest_ = std::min(highest_, format.highest);
        share_ = std::max<Number>(share_, rounding_of(format.dtype));
      }
    }

    floor_ = share_;

    // A sum from left to right may round the same way at each step. Halves are added as float32.
    share_ += terms_ * std::min<Number>(epsilon, FLT_EPSILON) / 4;
    may_overflow_ = std::pow(evidence.largest, 3) * terms_ > highest_;
    may_hide_overflow = !evidence.is_elementwise && std::pow(evidence.largest, 2) * terms_ >
                                                        std::max<Number>(highest_, FLT_MAX);
  }

  /// The least that an element's error is measured against: for sums, the largest element.
  [[nodiscard]] Number scale_of(const Array& output) const {
    Number scale = 0;
    for (int64_t index = 0, count = evidence_.is_elementwise ? 0 : output.count(); index < count;
         ++index) {
      const Number magnitude = std::abs(output.at(index));
      scale = std::isfinite(magnitude) ? std::max(scale, magnitude) : scale;
    }
    return scale;
  }

  /// The error that a result may have however small it is, as one does that is the difference of
  /// numbers near 1. It is less for a curve, which nothing scales, and for many results together.
  [[nodiscard]] Number floor_of(const Array& output) const {
    constexpr int64_t kManyResults = 1000;
    constexpr Number kFewUnits = 16;

    const bool is_strict =
        is_curve() || (!evidence_.is_elementwise && output.count() > kManyResults);
    return is_strict && epsilon == FLT_EPSILON ? kFewUnits * epsilon : floor_;
  }

  [[nodiscard]] Number rounding(Number expected, Number scale) const {
    return share_ * std::max(scale, std::abs(expected));
  }

  /// What is left of a large number that cancels, which no nudge need show.
  [[nodiscard]] Number cancellation() const {
    const bool counts = evidence_.largest > kModerate || (!is_curve() && epsilon <= FLT_EPSILON);
    return counts ? 4 * epsilon * evidence_.largest : 0;
  }

  /// Whether sound code may give either float, as infinities or overflow make the order matter.
  [[nodiscard]] bool excuses(Number actual, Number expected) const {
    const auto is_lost = [](Number number) { return !std::isfinite(number) || number == 0; };
    const Number brink = highest_ / kModerate;
    if (std::abs(actual) > brink && std::abs(expected) > brink && (actual < 0) == (expected < 0)) {
      return true;
    }
    if (evidence_.is_elementwise && evidence_.kinship == Kinship::same_formula) {
      return false;
    }
    if (is_lost(actual) && is_lost(expected) && (evidence_.has_infinity || terms_ > kModerate)) {
      return true;
    }
    return (may_overflow_ && (is_lost(actual) || is_lost(expected))) ||
           ((std::isnan(actual) || std::isnan(expected)) && excuses_nan(std::isnan(expected)));
  }

  Number epsilon = DBL_EPSILON;

  /// Whether a sum of squares may overflow, and a later step make a finite number of that.
  bool may_hide_overflow = false;

 private:
  [[nodiscard]] bool is_curve() const {
    return evidence_.is_elementwise && evidence_.float_inputs == 1;
  }

  [[nodiscard]] bool excuses_nan(bool is_expected) const {
    // Where one input weighs another, a term of weight 0 may be added or skipped.
    if (!evidence_.is_elementwise && evidence_.float_inputs > 1) {
      return evidence_.has_infinity || evidence_.has_nan;
    }

    // A formula need not reach its limit, but a kernel for rows must keep masks of -inf working.
    return evidence_.has_infinity &&
           (is_expected || evidence_.is_elementwise || evidence_.kinship != Kinship::replacement);
  }

  const Evidence& evidence_;

  /// The most that a sum is taken to have.
  int64_t terms_;

  Number share_ = 0;
  Number floor_ = 0;
  Number highest_ = DBL_MAX;
  bool may_overflow_ = false;
};

/// How far each element of a contestant moves from one nudge to another. The unmoved results have
/// no part in it, so that a fault at exact numbers cannot excuse itself.
class Spreads {
 public:
  Spreads(const std::vector<std::string>& names, const Contestant& contestant,
          const Nudge::Options& options) {
    std::optional<Arrays> first;
    for (int turn = 0; contestant.repeat && turn < Nudge::kTurns; ++turn) {
      Nudge nudge(options, turn);
      std::optional<Arrays> next = contestant.repeat(nudge);
      if (next && find_type_difference(names, *next, contestant.outputs)) {
        changes_type = true;
      } else if (next && first) {
        widen(*first, *next);
      } else if (next) {
        first = std::move(next);
      }
    }
  }

  [[nodiscard]] Number at(size_t output, int64_t index) const {
    const bool is_known = output < spreads_.size() && index < std::ssize(spreads_[output]);
    return is_known ? spreads_[output][index] : 0;
  }

  bool changes_type = false;

 private:
  void widen(const Arrays& first, const Arrays& next) {
    spreads_.resize(first.size());
    for (size_t output = 0; output < spreads_.size(); ++output) {
      std::vector<double>& spreads = spreads_[output];
      spreads.resize(first[output].count());
      for (int64_t index = 0; index < std::ssize(spreads); ++index) {
        const Number one = first[output].at(index);
        const Number other = next[output].at(index);
        if (!is_within(one, other, spreads[index])) {
          spreads[index] = std::isnan(one - other) ? HUGE_VAL : std::abs(one - other);
        }
      }
    }
  }

  std::vector<std::vector<double>> spreads_;
};

/// How far rounding may move each element. An unstable formula varies much more than the expected
/// one, so its own spread counts only as far as that one's bears it out.
class Conditioning {
 public:
  Conditioning(const Evidence& evidence, const Leeway& leeway,
               const std::vector<std::string>& names, const Contestant& actual,
               const Contestant& expected) {
    constexpr Number kMostExcess = 4;

    for (const Array& output : expected.outputs) {
      spreads_.emplace_back(output.count());
    }
    if (evidence.has_exact_edges && evidence.are_all_powers_of_two) {
      return;
    }

    const bool keeps_ties = evidence.largest <= kModerate || evidence.is_elementwise;
    const bool is_own_standard = evidence.kinship == Kinship::same_formula ||
                                 (evidence.has_pairs && !evidence.is_elementwise);
    const Nudge::Options options{leeway.epsilon, keeps_ties, evidence.is_elementwise};
    const Spreads standard(names, expected, options);
    const Spreads own(names, actual, options);

    // Equal numbers may cancel exactly in one formula alone.
    const Spreads untied = keeps_ties && !is_own_standard
                               ? Spreads(names, expected, {leeway.epsilon, false, false})
                               : standard;

    has_jump = standard.changes_type || own.changes_type;
    for (size_t output = 0; output < spreads_.size(); ++output) {
      const Array& array = expected.outputs[output];
      const Number share = std::max<Number>(1e-2, 100 * leeway.epsilon);
      const Number smooth =
          is_float(array.dtype) ? share * std::max<Number>(1, leeway.scale_of(array)) : 0;
      for (int64_t index = 0; index < std::ssize(spreads_[output]); ++index) {
        const Number loose = untied.at(output, index);
        const Number most = is_own_standard || loose > smooth ? HUGE_VAL : kMostExcess * loose;
        const Number spread =
            std::max(standard.at(output, index), std::min(own.at(output, index), most));
        spreads_[output][index] = spread;
        has_jump |= !evidence.is_elementwise && spread > smooth;
      }
    }
  }

  [[nodiscard]] Number spread(size_t output, int64_t index) const {
    return spreads_[output][index];
  }

  /// Whether an input is on an edge, such as that of a cell, where all that follows may change.
  bool has_jump = false;

 private:
  std::vector<std::vector<double>> spreads_;
};

}  // namespace

Judgement judge(const Evidence& evidence, const std::vector<std::string>& names,
                const Contestant& actual, const Contestant& expected) {
  const Leeway leeway(evidence, expected.outputs);
  std::optional<Conditioning> measured;
  const auto conditioning = [&]() -> const Conditioning& {
    return measured ? *measured : measured.emplace(evidence, leeway, names, actual, expected);
  };

  if (const auto difference = find_type_difference(names, actual.outputs, expected.outputs)) {
    const bool is_excused =
        actual.outputs.size() == expected.outputs.size() && conditioning().has_jump;
    return {.difference = is_excused ? std::nullopt : difference, .is_conclusive = !is_excused};
  }

  int64_t total = 0;
  int64_t excused = 0;
  for (size_t output = 0; output < names.size(); ++output) {
    const Array& found = actual.outputs[output];
    const Array& wanted = expected.outputs[output];
    const int64_t count = wanted.count();
    total += count;
    if (found.bytes == wanted.bytes) {
      continue;
    }

    const bool is_real = is_float(wanted.dtype);
    const Number scale = leeway.scale_of(wanted);
    const Number floor = leeway.floor_of(wanted);
    for (int64_t index = 0; index < count; ++index) {
      const Number one = found.at(index);
      const Number other = wanted.at(index);
      const Number rounding = is_real ? std::max(floor, leeway.rounding(other, scale)) : 0;
      if (is_within(one, other, rounding)) {
        continue;
      }

      ++excused;
      if (is_real && leeway.excuses(one, other)) {
        continue;
      }
      const Number spread = 2 * conditioning().spread(output, index);
      if (std::isinf(spread) ||
          is_within(one, other, rounding + spread + (is_real ? leeway.cancellation() : 0))) {
        continue;
      }
      if ((conditioning().has_jump || (is_real && leeway.may_hide_overflow)) &&
          std::isfinite(one) && std::isfinite(other)) {
        return {.is_conclusive = false};
      }
      return {.difference = difference_text(names[output], found, wanted, index)};
    }
  }
  return {.is_conclusive = excused == 0 || excused < total};
}

}  // namespace tenon::opctl::check
