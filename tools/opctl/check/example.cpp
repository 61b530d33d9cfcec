#include "opctl/check/example.hpp"

#include <algorithm>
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
  Tolerance tolerance{.relative = 1e-3};

  Arrays stated;
  for (const Operand& result : parse_operands(subject.schema.example_results)) {
    stated.push_back(Array::of(result));
    tolerance.relative = std::max(tolerance.relative, rounding_of(result.dtype));
  }

  const Outcome outcome = run_case(subject, example);
  if (outcome.error) {
    throw Violation("example", "the schema's example fails: " + outcome.error->cause());
  }
  if (const auto difference =
          find_difference(subject.schema, *outcome.outputs, stated, tolerance)) {
    throw Violation("example", "in the schema's example, " + *difference);
  }
}

}  // namespace tenon::opctl::check
