#include "opctl/check/scouting.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <ranges>

#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

constexpr std::array<int64_t, 14> kRoundSizes = {1,  3,   4,   8,   16,   32,   64,
                                                 96, 128, 256, 512, 1024, 2048, 4096};

/// Whether the kernel is the one that is prepared for a case, as it is or with constant weights.
bool is_taken_by(const Subject& subject, const KernelInfo& kernel, const Case& call,
                 bool has_weights) {
  GraphForm form;
  if (const auto data = data_inputs(subject.schema, call); has_weights && !data.empty()) {
    form.weights.assign(data.begin() + 1, data.end());
  }

  subject.watcher->seen.serving.clear();
  try {
    const Graph graph = graph_of(subject.runtime, subject.op, call, form);
    subject.runtime.compile(graph, {.mode = Mode::graph, .device = subject.home}).warm();
  } catch (const Error&) {
    return false;
  }
  return subject.watcher->seen.serving.contains({kernel.plugin, kernel.number});
}

/// Gives the axes of a case, from the last, one round size or each its own. With `has_one_row`,
/// the first input is one row.
Case rounded(const Subject& subject, Case call, std::optional<int64_t> common_size,
             bool has_one_row, Random& random, const Announce& announce) {
  const std::vector<Axis> axes = axes_of(subject.schema, call);
  const auto resize = [&](Axis axis, int64_t size) {
    if (call.inputs[axis.input].shape[axis.index] != size) {
      call = changed(subject, call, resizing(subject, call, axis, size), announce).value_or(call);
    }
  };

  for (const Axis axis : std::views::reverse(axes)) {
    const bool counts_rows =
        axis.input == axes.front().input && axis.index + 1 < call.inputs[axis.input].rank();
    if (has_one_row && counts_rows) {
      resize(axis, 1);
    } else if (common_size || !random.one_in(3)) {
      resize(axis, common_size.value_or(random.pick(kRoundSizes)));
    }
  }
  return call;
}

}  // namespace

std::optional<Case> changed(const Subject& subject, const Case& call, const Change& change,
                            const Announce& announce) {
  for (const Edit& edit : change) {
    Case next = call;
    edit(next);
    for (const size_t index : data_inputs(subject.schema, next)) {
      std::vector<Number>& elements = next.inputs[index].elements;
      elements.resize(std::max<size_t>(elements.size(), 1));
    }

    announce(next);
    try {
      if (is_runnable(subject, next)) {
        return next;
      }
    } catch (const Violation&) {
      continue;
    }
  }
  return std::nullopt;
}

std::optional<Case> grown_until_split(const Subject& subject, Case call, Axis axis,
                                      const Announce& announce) {
  constexpr int64_t kGrowth = 4;
  constexpr std::clock_t kLongestRun = CLOCKS_PER_SEC / 30;

  for (std::clock_t spent = 0; spent < kLongestRun;) {
    const int64_t size = kGrowth * call.inputs[axis.input].shape[axis.index];
    const std::optional<Case> next =
        changed(subject, call, resizing(subject, call, axis, size), announce);
    if (!next || next->count() <= call.count()) {
      break;
    }

    call = *next;
    const std::clock_t start = std::clock();
    try {
      if (run_case(subject, call, {.sharing = Sharing::backward}).has_split) {
        return call;
      }
    } catch (const Violation&) {
      return call;
    }
    spent = std::clock() - start;
  }
  return std::nullopt;
}

std::vector<Case> cases_taken_by(const Subject& subject, const KernelInfo& kernel,
                                 std::vector<Case> starts, Random& random,
                                 const Announce& announce) {
  constexpr int kOwnTries = 20;
  constexpr int kGuestTries = 300;
  constexpr size_t kEnough = 16;

  std::vector<size_t> dtypes;
  for (size_t place = 0; place < sdk::kDTypes.size(); ++place) {
    if (kernel.dtypes.contains(sdk::kDTypes[place])) {
      dtypes.push_back(place);
    }
  }

  const bool is_guest = kernel.plugin != subject.schema.plugin;
  const auto is_taken = [&](const Case& call) {
    announce(call);
    return is_taken_by(subject, kernel, call, false) ||
           (is_guest && is_taken_by(subject, kernel, call, true));
  };

  // Those that it takes already have the attributes that it wants.
  std::vector<Case> taken;
  std::ranges::copy_if(starts, std::back_inserter(taken), is_taken);
  if (!taken.empty()) {
    std::ranges::stable_sort(taken, std::greater(), &Case::count);
    starts = taken;
  }

  // The first tries have one size on all axes.
  const int regular = 2 * std::ssize(kRoundSizes);
  const int tries = dtypes.empty() ? 0 : regular + (is_guest ? kGuestTries : kOwnTries);
  std::vector<Case> cases;
  for (int count = 0; count < tries && cases.size() < kEnough; ++count) {
    const bool is_regular = count < regular;
    Case call = is_regular || random.one_in(2) ? starts.front() : random.pick(starts);
    const Change retyping = joint_dtype_changes(subject.schema, call)[random.pick(dtypes)];
    call = changed(subject, call, retyping, announce).value_or(call);
    call = rounded(subject, call, is_regular ? std::optional(kRoundSizes[count / 2]) : std::nullopt,
                   count % 2 == 1, random, announce);

    if (is_taken(call)) {
      cases.push_back(call);
    }
  }

  std::ranges::stable_sort(cases, {}, &Case::count);
  return cases;
}

}  // namespace tenon::opctl::check
