#include <array>
#include <tenon/core/dtype.hpp>
#include <utility>

#include "base/raise.hpp"
#include "base/strings.hpp"

namespace tenon {

DType parse_dtype(std::string_view name) {
  std::vector<std::string> names;
  for (const DType dtype : sdk::kDTypes) {
    if (name_of(dtype) == name) {
      return dtype;
    }
    names.emplace_back(name_of(dtype));
  }
  detail::reject("{} is no dtype{}", detail::quote(name), detail::suggest(name, names, "dtypes"));
}

std::string to_string(DTypeSet dtypes) {
  constexpr std::array<std::pair<DTypeSet, const char*>, 6> kGroups = {{
      {sdk::kAllDTypes, "any dtype"},
      {sdk::kNumbers, "numbers"},
      {sdk::kFloats, "floats"},
      {sdk::kIntegers, "integers"},
      {sdk::kSigned, "signed integers"},
      {sdk::kUnsigned, "unsigned integers"},
  }};

  std::vector<std::string> words;
  for (const auto& [group, name] : kGroups) {
    if (group.without(dtypes) == DTypeSet()) {
      words.emplace_back(name);
      dtypes = dtypes.without(group);
    }
  }
  for (const DType dtype : sdk::kDTypes) {
    if (dtypes.contains(dtype)) {
      words.emplace_back(name_of(dtype));
    }
  }

  if (words.size() < 2) {
    return words.empty() ? "no dtype" : words[0];
  }
  const std::string last = words.back();
  words.pop_back();
  return detail::join(words, ", ") + " or " + last;
}

}  // namespace tenon
