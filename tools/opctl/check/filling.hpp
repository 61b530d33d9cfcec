/// The elements of the inputs that the hooks do not read.
#pragma once

#include "opctl/check/case.hpp"
#include "opctl/check/random.hpp"

namespace tenon::opctl::check {

/// Whether an input's slot takes integers but no floats, as one for indices does.
bool takes_indices(const Slot& slot);

/// Gives them small numbers, which every float dtype holds exactly.
void fill_ordinary(const Schema& schema, Case& call, Random& random);

/// Puts NaN, infinities, zeros and the ends of integer dtypes among them.
void add_special_elements(const Schema& schema, Case& call, Random& random);

}  // namespace tenon::opctl::check
