#include <algorithm>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void checked_shape(ShapeContext& ctx) {
  same_shape(ctx);
  for (const int bound : {1, 2}) {
    ctx.unify(ctx.input(bound).count(), 1, "'least' and 'most' must have one element each");
  }
  if (ctx.has_contents(0)) {
    ctx.set_contents(0, ctx.integers(0));
  }
}

void checked_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

void checked_cpu(KernelContext& ctx) {
  const auto least = ctx.input(1).item<int64_t>();
  const auto most = ctx.input(2).item<int64_t>();
  const auto check = [&](int64_t number) {
    require(number >= least && number <= most, ctx.attr<std::string_view>("rule"), "\n", number,
            " is not from ", least, " to ", most);
    return number;
  };

  visit_dtype<DType::int32 | DType::int64>(ctx.input(0).dtype(), [&]<typename T>() {
    std::ranges::transform(ctx.input(0).elements<T>(), ctx.output(0).data<int64_t>(), check);
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.checked", checked_shape, checked_dtype)
      .doc("Passes integers on as int64, and fails with `rule` if one lies outside two bounds.")
      .example("[0, 3], 0, 3", "[0, 3]")
      .input("x", DType::int32 | DType::int64)
      .input("least", DType::int64)
      .input("most", DType::int64)
      .output("y")
      .attr("rule", "a number is out of range")
      .on_host()
      .kernel("cpu", checked_cpu);
}

}  // namespace tenon::onnx_format
