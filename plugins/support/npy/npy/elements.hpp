#pragma once

#include <string>
#include <tenon/format.hpp>

#include "npy/header.hpp"

namespace tenon::numpy {

/// The name and type of an array, as a builder takes them.
Port port_of(const std::string& name, const Header& header);

/// Whether an array's bytes are those of a dense tensor as they stand.
bool is_verbatim(const Header& header);

/// Reads the elements that follow a header into a constant.
Value read_elements(const ImportBuilder& builder, const Port& port, const Header& header,
                    const ReadNext& read);

}  // namespace tenon::numpy
