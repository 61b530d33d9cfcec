#include "opctl/check/history.hpp"

#include <algorithm>
#include <functional>
#include <string_view>

#include "generate/schema_text.hpp"
#include "opctl/check/attributes.hpp"
#include "opctl/check/properties.hpp"

namespace tenon::opctl::check {
namespace {

constexpr size_t kFirstAttributeOrder = 2;

/// The value that an attribute has in a case, be it given or not.
std::string value_text(const Subject& subject, Case call, const AttributeSchema& attribute) {
  std::erase_if(call.settings,
                [&](const Setting& setting) { return setting.name != attribute.name; });
  if (call.settings.empty()) {
    return attribute.default_value ? to_string(*attribute.default_value) : "";
  }
  return to_string(attributes_of(subject.runtime, subject.schema, call).front());
}

}  // namespace

size_t order_count(const Schema& schema) { return kFirstAttributeOrder + schema.attributes.size(); }

std::vector<Case> calls_in_order(const Subject& subject, const Case& call, size_t order) {
  std::vector<Case> calls = twins_of(subject, call, {});
  if (order >= kFirstAttributeOrder) {
    const AttributeSchema& attribute = subject.schema.attributes[order - kFirstAttributeOrder];
    const std::string own = value_text(subject, call, attribute);
    std::erase_if(calls,
                  [&](const Case& twin) { return value_text(subject, twin, attribute) == own; });
  }

  calls.insert(calls.begin(), call);
  if (order > 0) {
    std::ranges::reverse(calls);
  }
  return calls;
}

std::string digest_of(const Outcome& outcome) {
  std::string digest;
  for (const Array& output : outcome.outputs.value_or(Arrays())) {
    const std::string_view bytes(reinterpret_cast<const char*>(output.bytes.data()),
                                 output.bytes.size());
    digest += std::to_string(std::hash<std::string_view>()(bytes)) + " ";
  }
  return digest;
}

}  // namespace tenon::opctl::check
