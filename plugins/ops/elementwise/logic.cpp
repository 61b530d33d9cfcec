#include <functional>

#include "contents.hpp"
#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

Dim both_of(Dims x) {
  return verdict(truth_of(x[0]).is(1) && truth_of(x[1]).is(1), x[0].is(0) || x[1].is(0));
}

Dim either_of(Dims x) {
  return verdict(truth_of(x[0]).is(1) || truth_of(x[1]).is(1), x[0].is(0) && x[1].is(0));
}

Dim one_of(Dims x) {
  const Dim left = truth_of(x[0]);
  const Dim right = truth_of(x[1]);
  return verdict(surely_different(left, right), surely_equal(left, right));
}

Dim opposite_of(Dims x) { return verdict(x[0].is(0), truth_of(x[0]).is(1)); }

void logic_dtype(DTypeContext& ctx) {
  for (int input = 0; input < ctx.input_count(); ++input) {
    ctx.convert_input(input, DType::boolean);
  }
  ctx.set_outputs(DType::boolean);
}

}  // namespace

// The bodies use bit operations, which vectorise where && and || would branch.
TENON_REGISTER(plugin) {
  binary(plugin, "logical_and", following<both_of>, logic_dtype)
      .doc("Tells where both x and y are true, or not zero.")
      .example("[true, true, false], [true, false, false]", "[true, false, false]")
      .elementwise<DType::boolean>(std::bit_and<>());

  binary(plugin, "logical_or", following<either_of>, logic_dtype)
      .doc("Tells where x or y is true, or not zero.")
      .example("[true, true, false], [true, false, false]", "[true, true, false]")
      .elementwise<DType::boolean>(std::bit_or<>());

  binary(plugin, "logical_xor", following<one_of>, logic_dtype)
      .doc("Tells where exactly one of x and y is true, or not zero.")
      .example("[true, true, false], [true, false, false]", "[false, true, false]")
      .elementwise<DType::boolean>(std::bit_xor<>());

  unary(plugin, "logical_not", following<opposite_of>, logic_dtype)
      .doc("Tells where x is false, or zero.")
      .example("[true, false]", "[false, true]")
      .elementwise<DType::boolean>(std::logical_not<>());
}

}  // namespace tenon::elementwise
