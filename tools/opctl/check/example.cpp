#include "opctl/check/example.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "opctl/check/compare.hpp"
#include "opctl/check/parser.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {

std::optional<Case> example_of(const Schema& schema) {
  if (schema.example_arguments.empty() && schema.example_results.empty()) {
    return std::nullopt;
  }

  try {
    return parse_example(schema);
  } catch (const Error& error) {
    throw Violation("example", error.what());
  }
}

void require_stated_result(const Subject& subject, const Case& example) {
  // An example is written for people, to a few digits.
  double share = 1e-3;

  Arrays stated;
  for (const Operand& result : parse_operands(subject.schema.example_results)) {
    stated.push_back(Array::of(result));
    share = std::max(share, rounding_of(result.dtype));
  }

  const Outcome outcome = run_case(subject, example);
  if (outcome.error) {
    throw Violation("example", "the schema's example fails: " + outcome.error->cause());
  }
  const auto fail = [](const std::string& difference) {
    throw Violation("example", "in the schema's example, " + difference);
  };
  const std::vector<std::string> names = output_names(subject.schema, stated.size());
  if (const auto difference = find_type_difference(names, *outcome.outputs, stated)) {
    fail(*difference);
  }

  for (size_t output = 0; output < stated.size(); ++output) {
    const Array& actual = outcome.outputs->at(output);
    for (int64_t index = 0; index < actual.count(); ++index) {
      const Number number = stated[output].at(index);
      const Number allowance =
          is_float(actual.dtype) ? share * std::max(1.0L, std::abs(number)) : 0;
      if (!is_within(actual.at(index), number, allowance)) {
        fail(difference_text(names[output], actual, stated[output], index));
      }
    }
  }
}

}  // namespace tenon::opctl::check
