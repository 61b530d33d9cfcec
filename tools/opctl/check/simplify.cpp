#include "opctl/check/simplify.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <utility>

#include "opctl/check/changes.hpp"

namespace tenon::opctl::check {
namespace {

/// Orders cases from the simplest up.
struct Bulk {
  int64_t elements = 0;
  int64_t axes = 0;
  int64_t sum_of_sizes = 0;
  size_t letters = 0;

  auto operator<=>(const Bulk&) const = default;
};

Bulk bulk_of(const Case& call, const std::string& text) {
  Bulk bulk{.elements = call.count(), .letters = text.size()};
  for (const Operand& input : call.inputs) {
    bulk.axes += input.rank();
    bulk.sum_of_sizes += std::reduce(input.shape.begin(), input.shape.end());
  }
  return bulk;
}

Changes element_simplifications(const Schema& schema, const Case& call) {
  constexpr size_t kMostPlaces = 8;

  Changes changes;
  for (const size_t input : data_inputs(schema, call)) {
    const std::vector<Number>& elements = call.inputs[input].elements;
    const auto add = [&](const std::vector<Number>& simpler) {
      changes.push_back({[input, simpler](Case& next) { next.inputs[input].elements = simpler; }});
    };

    const auto middle = elements.begin() + (std::ssize(elements) / 2);
    add({1});
    add({elements.begin(), middle});
    add({middle, elements.end()});
    for (size_t place = 0; place < std::min(elements.size(), kMostPlaces); ++place) {
      for (const Number number : {0.0L, 1.0L, std::round(elements[place])}) {
        std::vector<Number> simpler = elements;
        simpler[place] = number;
        add(simpler);
      }
    }
  }
  return changes;
}

/// Makes the elements suit a shape that has changed. With `keeps_last`, the first ones go.
void fit_elements(Operand& operand, bool keeps_last) {
  std::vector<Number>& elements = operand.elements;
  const int64_t excess = std::max<int64_t>(0, std::ssize(elements) - operand.count());
  const auto first = keeps_last ? elements.begin() : elements.end() - excess;
  elements.erase(first, first + excess);
  if (operand && elements.empty() && operand.count() > 0) {
    elements = {1};
  }
}

}  // namespace

std::vector<Case> simplifications(const Subject& subject, const Case& call) {
  constexpr int64_t kLongestStepwiseAxis = 20;

  const Schema& schema = subject.schema;
  Changes changes;
  for (const auto family : {rank_changes, presence_changes, joint_dtype_changes,
                            single_dtype_changes, joint_layout_changes, single_layout_changes,
                            setting_changes, contents_changes, element_simplifications}) {
    const Changes more = family(schema, call);
    changes.insert(changes.end(), more.begin(), more.end());
  }
  for (const Axis axis : axes_of(schema, call)) {
    const int64_t size = call.inputs[axis.input].shape[axis.index];
    const int64_t step = size <= kLongestStepwiseAxis ? 1 : size / 4;
    for (const int64_t smaller : {int64_t{1}, size / 2, size - step}) {
      changes.push_back(size > 0 ? resizing(subject, call, axis, smaller) : Change());
    }
  }

  const Bulk limit = bulk_of(call, text_of(call));
  std::map<std::pair<Bulk, std::string>, Case> sorted;
  for (const Change& change : changes) {
    for (const Edit& edit : change) {
      Case edited = call;
      edit(edited);
      for (const bool keeps_last : {false, true}) {
        Case next = edited;
        for (Operand& input : next.inputs) {
          fit_elements(input, keeps_last);
        }
        const std::string text = text_of(next);
        if (const Bulk bulk = bulk_of(next, text); bulk < limit) {
          sorted.emplace(std::pair(bulk, text), next);
        }
      }
    }
  }

  std::vector<Case> cases;
  cases.reserve(sorted.size());
  for (auto& [key, simpler] : sorted) {
    cases.push_back(std::move(simpler));
  }
  return cases;
}

}  // namespace tenon::opctl::check
