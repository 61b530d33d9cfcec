#include "opctl/check/explorer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <ctime>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include "opctl/check/changes.hpp"
#include "opctl/check/evidence.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/random.hpp"

namespace tenon::opctl::check {
namespace {

using Family = Changes (*)(const Schema&, const Case&);

constexpr std::array<Family, 9> kFamilies = {
    rank_changes,         presence_changes,      joint_dtype_changes,
    joint_layout_changes, single_layout_changes, single_dtype_changes,
    setting_changes,      contents_changes,      scaling_changes};

/// Sizes around the widths of vectors and tiles.
constexpr std::array<int64_t, 11> kSmallSizes = {0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 17};
constexpr std::array<int64_t, 6> kMediumSizes = {6, 16, 19, 33, 64, 70};

/// Cases up to this many elements are changed further.
constexpr int64_t kMostParentElements = 2000;

/// Enough for a kernel of the cheapest kind to split its work among threads.
constexpr int64_t kThreadedElements = 100000;

/// A case grows to that size only if a smaller one was quick, as the work may be quadratic.
constexpr int64_t kLastGrowth = 12;
constexpr double kMostSecondsBeforeGrowth = 0.1;

/// A size that hooks are likely to accept if they want a multiple of something.
constexpr int64_t kRoundMultiple = 48;

/// Enough for an operator without a kernel, which may well make a call for each row.
constexpr int64_t kDecomposedElements = 600;

/// A case without its data, to tell whether one like it was tried.
std::string outline_of(const Schema& schema, Case call) {
  for (const size_t index : data_inputs(schema, call)) {
    call.inputs[index].elements = {0};
  }
  return text_of(call);
}

/// The elements of an input for each step along one of its axes.
int64_t others_than(const Case& call, Axis axis) {
  const Operand& input = call.inputs[axis.input];
  return std::max<int64_t>(1, input.count() / std::max<int64_t>(1, input.shape[axis.index]));
}

class Explorer {
 public:
  Explorer(const Subject& subject, const Effort& effort, const Examination& examination)
      : subject_(subject),
        schema_(subject.schema),
        attempt_(examination.attempt),
        announce_(examination.announce),
        random_(effort.seed) {}

  /// Returns a first case that the hooks accept, if it finds one.
  std::optional<Case> start(const std::optional<Case>& example) {
    constexpr int kMostGuesses = 1000;

    if (example && attempt_(*example) != Reception::refused) {
      parents_.push_back(*example);
    }
    for (int count = 0; parents_.empty() && count < kMostGuesses; ++count) {
      offer(guess());
    }
    return parents_.empty() ? std::nullopt : std::optional(parents_.front());
  }

  /// Tries sizes 0 and 1 on each axis, and each change of each family.
  void sweep(const Case& call) {
    for (const Axis axis : axes_of(schema_, call)) {
      for (const int64_t size : {0, 1}) {
        apply(call, resizing(subject_, call, axis, size));
      }
    }
    for (const Family family : kFamilies) {
      for (const Change& change : family(schema_, call)) {
        apply(call, change);
      }
    }
  }

  /// A case like this one whose sizes differ from each other and from 1, where they may.
  Case irregular(Case call) {
    int64_t size = 2;
    for (const Axis axis : axes_of(schema_, call)) {
      if (call.inputs[axis.input].shape[axis.index] <= 2) {
        size = 2 + ((size - 1) % 3);
        call = apply(call, reordered(resizing(subject_, call, axis, size))).value_or(call);
      }
    }
    return call;
  }

  void try_special_elements(const Case& call) {
    for (const Change& change : joint_dtype_changes(schema_, call)) {
      Case next = call;
      change.front()(next);
      fill_ordinary(schema_, next, random_);
      add_special_elements(schema_, next, random_);
      attempt_(next);
    }
  }

  /// A case like this one with one size on as many axes as a small case allows. Fast paths ask for
  /// such sizes, and only a square can be transposed unnoticed.
  Case uniform(Case call, int64_t size) {
    const int64_t most_elements = std::max<int64_t>(size * size, 512);
    const std::vector<Axis> axes = axes_of(schema_, call);
    for (const Axis axis : std::views::reverse(axes)) {
      const Operand& input = call.inputs[axis.input];
      if (input.shape[axis.index] != size && others_than(call, axis) * size <= most_elements) {
        call = apply(call, resizing(subject_, call, axis, size)).value_or(call);
      }
    }
    return call;
  }

  /// A case like this one with room for enough numbers to cover a range.
  Case ample(const Case& call) {
    constexpr int64_t kAmpleElements = 128;

    const std::vector<Axis> axes = axes_of(schema_, call);
    const bool is_ample = axes.empty() || call.inputs[axes[0].input].count() >= kAmpleElements;
    return is_ample ? call : stretch(call, axes[0], kAmpleElements).value_or(call);
  }

  /// Tries each kind of floats, in float32 if the operator takes that.
  void try_floats(Case call) {
    const auto is_real = [&](size_t index) { return is_float(call.inputs[index].dtype); };
    if (std::ranges::none_of(data_inputs(schema_, call), is_real)) {
      const auto place = std::ranges::find(sdk::kDTypes, DType::float32) - sdk::kDTypes.begin();
      call = apply(call, joint_dtype_changes(schema_, call)[place]).value_or(call);
    }
    if (std::ranges::any_of(data_inputs(schema_, call), is_real)) {
      for (const Floats kind : kAllFloats) {
        fill_floats(schema_, call, kind, random_);
        attempt_(call);
      }
    }
  }

  /// Tries one new neighbour of an accepted case, and returns whether the hooks accepted it.
  bool wander() {
    // Later cases have more changes behind them.
    const int64_t count = std::ssize(parents_);
    const Case parent = parents_[std::max(random_.below(count), random_.below(count))];
    const std::vector<Axis> axes = axes_of(schema_, parent);
    const size_t before = accepted_;

    if (!axes.empty() && random_.one_in(3)) {
      const Axis axis = random_.pick(axes);
      apply(parent, reordered(resizing(subject_, parent, axis, random_.pick(kSmallSizes))));
    } else if (const Changes changes = random_.pick(kFamilies)(schema_, parent); !changes.empty()) {
      apply(parent, reordered(random_.pick(changes)));
    }
    return accepted_ > before;
  }

  /// Widens a case axis by axis, and then stretches one axis until threads share the work. Gives
  /// the axes that have become long.
  std::vector<size_t> enlarge(const Case& small, size_t stretched) {
    const std::vector<Axis> axes = axes_of(schema_, small);
    if (axes.empty()) {
      return {};
    }
    Case medium = small;
    for (size_t step = 1; step < axes.size(); ++step) {
      const Axis axis = axes[(stretched + step) % axes.size()];
      const int64_t size = random_.pick(kMediumSizes);
      if (others_than(medium, axis) * size <= kMostParentElements) {
        Change change = resizing(subject_, medium, axis, size);
        const int64_t round_size = std::bit_floor(static_cast<uint64_t>(size));
        std::ranges::move(resizing(subject_, medium, axis, round_size), std::back_inserter(change));
        medium = apply(medium, change).value_or(medium);
      }
    }

    // The outputs of the wide case may grow too large.
    const Axis axis = axes[stretched % axes.size()];
    std::optional<Case> large = stretch_by_steps(medium, axis);
    if (!large) {
      medium = small;
      large = stretch_by_steps(medium, axis);
    }

    std::vector<size_t> long_axes;
    for (size_t place = 0; large && place < axes.size(); ++place) {
      const auto [input, index] = axes[place];
      if (large->inputs[input].shape[index] != medium.inputs[input].shape[index]) {
        long_axes.push_back(place);
      }
    }
    return long_axes;
  }

  /// Enlarges a case along each of its first few axes, unless that came with another.
  void enlarge_each_axis(const Case& call) {
    constexpr size_t kMostStretchedAxes = 5;

    std::vector<bool> was_long(axes_of(schema_, call).size());
    for (size_t axis = 0, stretched = 0; axis < was_long.size() && stretched < kMostStretchedAxes;
         ++axis) {
      if (!was_long[axis]) {
        const std::vector<size_t> long_axes = enlarge(call, axis);
        std::ranges::for_each(long_axes, [&](size_t place) { was_long[place] = true; });
        stretched += long_axes.empty() ? 0 : 1;
      }
    }
  }

  /// Gives each axis that has been stretched a length beyond that of any block, and the others 1.
  void lengthen() {
    constexpr int64_t kLongRow = 17040;

    for (auto [call, axis] : stretched_) {
      const int64_t length = call.inputs[axis.input].shape[axis.index];
      for (const Axis other : axes_of(schema_, call)) {
        if (call.inputs[other.input].shape[other.index] != length) {
          call =
              changed(subject_, call, resizing(subject_, call, other, 1), announce_).value_or(call);
        }
      }
      if (length < kLongRow) {
        apply(call, resizing(subject_, call, axis, kLongRow));
      }
    }
  }

  /// A loop over outputs that are far fewer than the inputs needs a larger case still.
  void seek_split() {
    constexpr size_t kMostTries = 2;

    stretched_.resize(std::min(stretched_.size(), kMostTries));
    for (const auto& [call, axis] : stretched_) {
      if (const auto grown = grown_until_split(subject_, call, axis, announce_)) {
        attempt_(*grown);
        return;
      }
    }
  }

  /// Tries calls that a kernel takes which declines most, for as long as they are quick.
  void suit(const KernelInfo& kernel, const Case& start) {
    constexpr std::clock_t kLongest = CLOCKS_PER_SEC / 2;
    constexpr int64_t kTellingElements = 100;

    std::vector<Case> starts = parents_;
    starts.insert(starts.begin(), start);
    const std::vector<Case> cases = cases_taken_by(subject_, kernel, starts, random_, announce_);
    const std::clock_t end = std::clock() + kLongest;
    std::optional<Case> telling;
    for (size_t index = 0; index < cases.size() && std::clock() < end; ++index) {
      const std::optional<Case> taken = offer(cases[index]);
      if (taken && (!telling || telling->count() < kTellingElements)) {
        telling = taken;
      }
    }

    if (telling && telling->count() <= kThreadedElements) {
      try_floats(*telling);
    }
    if (telling && telling->count() <= kMostParentElements) {
      sweep(*telling);
    }
  }

  /// A size that depends on data is greatest where many elements differ, and no attribute limits
  /// it.
  void strain_bounds(const Case& start) {
    constexpr int64_t kElements = 6000;
    constexpr Number kNoLimit = 100000;

    for (const Axis axis : axes_of(schema_, start)) {
      std::optional<Case> call = axis.input == 0 ? stretch(start, axis, kElements) : std::nullopt;
      if (!call) {
        continue;
      }

      fill_distinct(call->inputs.front(), random_);
      attempt_(*call);
      for (const AttributeSchema& attribute : schema_.attributes) {
        if (attribute.kind == AttributeKind::integer) {
          const Number most = attribute.range ? attribute.range->maximum : kNoLimit;
          Case next = *call;
          next.set({.name = attribute.name,
                    .numbers = Operand::scalar(DType::int64, std::min(most, kNoLimit))});
          call = attempt_(next) == Reception::taken ? next : call;
        }
      }
    }
  }

  Case any_parent() { return random_.pick(parents_); }

 private:
  /// A case in which an axis is so long that its input has about this many elements.
  std::optional<Case> stretch(const Case& call, Axis axis, int64_t elements) {
    const int64_t size = (elements / others_than(call, axis)) + 1;
    Change change = resizing(subject_, call, axis, size);
    const int64_t round_size = kRoundMultiple * ((size / kRoundMultiple) + 1);
    if (size > kRoundMultiple) {
      std::ranges::move(resizing(subject_, call, axis, round_size), std::back_inserter(change));
    }
    return apply(call, change);
  }

  /// Stretches an axis, and again if that was quick.
  std::optional<Case> stretch_by_steps(const Case& call, Axis axis) {
    if (subject_.op.kernels().empty()) {
      return stretch(call, axis, kDecomposedElements);
    }

    std::clock_t start = std::clock();
    const auto lap = [&] {
      const std::clock_t before = std::exchange(start, std::clock());
      return static_cast<double>(start - before) / CLOCKS_PER_SEC;
    };
    std::optional<Case> large = stretch(call, axis, kThreadedElements / kLastGrowth);
    if (!large) {
      return large;
    }

    const std::optional<Case> larger =
        lap() < kMostSecondsBeforeGrowth ? stretch(*large, axis, kThreadedElements) : std::nullopt;
    if (larger && lap() < kLastGrowth * kMostSecondsBeforeGrowth / 2) {
      stretched_.emplace_back(*larger, axis);
    }

    // Where floats are places, fractions are in range and crowd together, so that workers collide.
    if (!schema_.elementwise && evidence_of(schema_, *large, {}).float_inputs > 1) {
      fill_floats(schema_, *large, Floats::fractions, random_);
      attempt_(*large);
    }
    return larger ? larger : large;
  }

  /// Moves a random edit to the front, so that both broadcasting and matching sizes occur.
  Change reordered(Change change) {
    constexpr int64_t kLikelyEdits = 3;
    const int64_t first = random_.below(std::min(std::ssize(change), kLikelyEdits));
    std::rotate(change.begin(), change.begin() + first, change.end());
    return change;
  }

  /// A call with each required input and attribute, and little more to commend it.
  Case guess() {
    Case call;
    call.inputs.resize(schema_.inputs.size());
    const std::vector<int64_t> shape(random_.below(5), 2);
    const DType dtype = random_.one_in(2) ? DType::float32 : random_.pick(sdk::kDTypes);
    for (size_t index = 0; index < call.inputs.size(); ++index) {
      const Slot& slot = schema_.inputs[index];
      Operand& input = call.inputs[index];
      input = {dtype, shape, {1}};
      if (slot.contents || random_.one_in(3)) {
        input.shape.assign(random_.below(slot.contents ? 2 : 5), 2);
      }
      if (!slot.dtypes.contains(dtype)) {
        input.dtype = random_.one_in(2) ? DType::int64 : random_.pick(sdk::kDTypes);
      }
    }

    for (auto count = random_.below((2 * std::ssize(schema_.attributes)) + 1); count > 0; --count) {
      if (const Changes changes = setting_changes(schema_, call); !changes.empty()) {
        random_.pick(changes).front()(call);
      }
    }
    return call;
  }

  /// The first case that an edit of the change leads to and the hooks accept.
  std::optional<Case> apply(const Case& call, const Change& change) {
    for (const Edit& edit : change) {
      Case next = call;
      edit(next);
      if (auto accepted = next.count() <= kMostUsualElements ? offer(next) : std::nullopt) {
        return accepted;
      }
    }
    return std::nullopt;
  }

  /// Fills a case and tries it, unless one like it was tried. Returns it if the operator takes it.
  std::optional<Case> offer(const Case& edited) {
    constexpr int64_t kSpecialRarity = 8;

    const auto [entry, is_new] = taken_.try_emplace(outline_of(schema_, edited));
    if (!is_new) {
      return entry->second;
    }

    Case ordinary = edited;
    fill_ordinary(schema_, ordinary, random_);
    Case call = ordinary;
    if (random_.one_in(kSpecialRarity)) {
      add_special_elements(schema_, call, random_);
    }

    Reception reception = attempt_(call);
    accepted_ += reception == Reception::refused ? 0 : 1;
    if (reception == Reception::rejected) {
      for (const Case& repair : repairs_of(edited, ordinary)) {
        if (reception == Reception::rejected) {
          reception = attempt_(call = repair);
        }
      }
    }

    if (reception == Reception::taken) {
      entry->second = call;
      if (call.count() <= kMostParentElements) {
        parents_.push_back(call);
      }
    }
    return entry->second;
  }

  /// For a case whose elements are rejected: the integers that it had before its edit, which may be
  /// offsets or sizes; all those elements; zeros with fractions; and new offsets.
  std::array<Case, 4> repairs_of(const Case& edited, const Case& filled) {
    std::array<Case, 4> repairs = {filled, filled, filled, filled};
    for (const size_t index : data_inputs(schema_, edited)) {
      const Operand& old = edited.inputs[index];
      if (!old.elements.empty()) {
        repairs[0].inputs[index] = is_float(old.dtype) ? filled.inputs[index] : old;
        repairs[1].inputs[index] = old;
      }
      repairs[2].inputs[index].elements = {0};
    }
    fill_floats(schema_, repairs[2], Floats::fractions, random_);
    fill_offsets(schema_, repairs[3]);
    return repairs;
  }

  const Subject& subject_;
  const Schema& schema_;
  const Attempt& attempt_;
  const Announce& announce_;
  Random random_;

  /// By outline, the case that was taken, if one was.
  std::map<std::string, std::optional<Case>> taken_;
  std::vector<Case> parents_;

  /// The largest cases that were quick, each with its long axis.
  std::vector<std::pair<Case, Axis>> stretched_;
  size_t accepted_ = 0;
};

}  // namespace

void explore(const Subject& subject, const std::optional<Case>& example, const Effort& effort,
             const Examination& examination) {
  constexpr int64_t kTriesPerCase = 10;
  constexpr int kCasesPerLargeOne = 30;
  constexpr int kEnoughOwnCases = 5;
  constexpr int kEnoughGuestCases = 50;

  Explorer explorer(subject, effort, examination);
  const std::optional<Case> first = explorer.start(example);
  if (!first) {
    return;
  }

  // An example's sizes often decide its other arguments, so both forms of it are swept.
  const Case irregular = explorer.irregular(*first);
  explorer.sweep(irregular);
  explorer.sweep(*first);
  explorer.try_special_elements(irregular);
  explorer.try_floats(explorer.uniform(irregular, 4));
  explorer.try_floats(explorer.ample(explorer.uniform(irregular, 16)));
  explorer.uniform(irregular, 64);

  int found = 0;
  for (int64_t tries = kTriesPerCase * effort.random_cases;
       tries > 0 && found < effort.random_cases; --tries) {
    found += explorer.wander() ? 1 : 0;
  }

  explorer.enlarge_each_axis(irregular);
  if (!subject.schema.elementwise) {
    explorer.lengthen();
  }
  for (int count = 0; count < effort.random_cases / kCasesPerLargeOne; ++count) {
    explorer.enlarge(explorer.any_parent(), count);
  }
  if (subject.schema.data_dependent) {
    explorer.strain_bounds(irregular);
  }

  const Reach& reach = examination.reach;
  for (const KernelInfo& kernel : reach.kernels) {
    const Watcher::Kernel key = {kernel.plugin, kernel.number};
    const int enough = kernel.plugin == subject.schema.plugin ? kEnoughOwnCases : kEnoughGuestCases;
    if (kernel.may_decline && subject.watcher->seen.asked.contains(key) &&
        (!reach.case_counts.contains(key) || reach.case_counts.at(key) < enough)) {
      explorer.suit(kernel, irregular);
    }
  }
  if (!reach.has_shared_loop && !reach.case_counts.empty()) {
    explorer.seek_split();
  }
}

}  // namespace tenon::opctl::check
