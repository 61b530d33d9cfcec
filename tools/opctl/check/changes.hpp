/// The ways from one case to its neighbours. They know nothing of the operator but its schema, so
/// many lead to a call that its hooks reject.
#pragma once

#include <functional>
#include <vector>

#include "opctl/check/case.hpp"
#include "opctl/check/subject.hpp"

namespace tenon::opctl::check {

/// It may leave data inputs with elements that no longer suit them, so fill those afterwards.
using Edit = std::function<void(Case&)>;

/// One aim, such as a size of 0 on some axis, and the edits that may reach it, likeliest first.
using Change = std::vector<Edit>;
using Changes = std::vector<Change>;

/// An axis of an input.
struct Axis {
  size_t input;
  int64_t index;
};

/// The axes of the data inputs.
std::vector<Axis> axes_of(const Schema& schema, const Case& call);

/// Gives an axis a size, along with the axes that must match it.
Change resizing(const Subject& subject, const Case& call, Axis axis, int64_t size);

/// Scalars, and an axis more or fewer.
Changes rank_changes(const Schema& schema, const Case& call);

/// Multiples of sizes that are in proportion, as a packed axis is to a plain one.
Changes scaling_changes(const Schema& schema, const Case& call);

/// Every dtype for the data inputs together, and for each input alone.
Changes joint_dtype_changes(const Schema& schema, const Case& call);
Changes single_dtype_changes(const Schema& schema, const Case& call);

/// Every layout for the inputs together, and for each alone.
Changes joint_layout_changes(const Schema& schema, const Case& call);
Changes single_layout_changes(const Schema& schema, const Case& call);

/// Optional and variadic inputs and outputs come and go.
Changes presence_changes(const Schema& schema, const Case& call);

/// Other values, extremes among them, for attributes and for inputs that the hooks read.
Changes setting_changes(const Schema& schema, const Case& call);
Changes contents_changes(const Schema& schema, const Case& call);

}  // namespace tenon::opctl::check
