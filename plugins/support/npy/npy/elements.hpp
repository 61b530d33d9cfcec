#pragma once

#include <string>
#include <tenon/format.hpp>

#include "npy/archive.hpp"
#include "npy/header.hpp"

namespace tenon::numpy {

inline constexpr std::string_view kMemberSuffix = ".npy";

/// The name of the array in a member of an archive.
std::string array_name(std::string member);

/// The name and type of an array, as a builder takes them.
Port port_of(const std::string& name, const Header& header);

/// Whether an array's bytes are those of a dense tensor as they stand.
bool is_verbatim(const Header& header);

/// Reads the elements that follow a header into a constant.
Value read_elements(const ImportBuilder& builder, const Port& port, const Header& header,
                    const ReadNext& read);

/// Reads a whole member of an archive into a constant of this name. Its failures name the member.
Value read_member(const ImportBuilder& builder, const Archive& archive, int64_t index,
                  const std::string& name);

}  // namespace tenon::numpy
