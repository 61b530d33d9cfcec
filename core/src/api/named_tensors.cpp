#include <algorithm>
#include <tenon/core/tensor.hpp>

#include "base/raise.hpp"
#include "base/strings.hpp"

namespace tenon {

NamedTensors::NamedTensors(std::initializer_list<Entry> entries) {
  for (const auto& [name, tensor] : entries) {
    add(name, tensor);
  }
}

void NamedTensors::add(std::string name, Tensor tensor) {
  std::erase_if(left_out_, [&name](const LeftOut& member) { return member.name == name; });
  if (find(name) != nullptr) {
    detail::reject("the name {} is given twice", detail::quote(name));
  }
  entries_.emplace_back(std::move(name), std::move(tensor));
}

const Tensor* NamedTensors::find(std::string_view name) const {
  const auto other = std::ranges::find(left_out_, name, &LeftOut::name);
  if (other != left_out_.end()) {
    throw Error(other->error);
  }

  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found == entries_.end() ? nullptr : &found->second;
}

const Tensor& NamedTensors::operator[](std::string_view name) const {
  if (const Tensor* tensor = find(name)) {
    return *tensor;
  }

  std::vector<std::string> names;
  std::ranges::transform(entries_, std::back_inserter(names), &Entry::first);
  detail::reject("there is no tensor {}{}", detail::quote(name),
                 detail::suggest(name, names, "tensors"));
}

const Tensor& NamedTensors::operator[](size_t index) const {
  if (index >= size()) {
    detail::reject("there is no tensor {} among {}", index, size());
  }
  return entries_[index].second;
}

}  // namespace tenon
