// Plugins that were built against other headers than today's.

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(FrozenPlugin);

TEST_P(FrozenPlugin, StillRuns) {
  runtime().load(test_plugin("sdk_frozen"));
  EXPECT_THAT(call("frozen.repeat", {floats({2}, {1, 2})}), IsTensor(floats({4}, {1, 1, 2, 2})));
  EXPECT_THAT(call("frozen.repeat", {ints({1}, {5})}, {{"times", 3}}),
              IsTensor(floats({3}, {5, 5, 5})));
  EXPECT_THAT([] { call("frozen.repeat", {scalar(1)}); }, Rejects("'x' must be a vector"));
  EXPECT_THAT([] { call("frozen.repeat", {counting({1})}, {{"times", 9}}); }, Rejects("at most 8"));
}

TEST(FrozenPluginShapes, KeepTheirSymbols) {
  runtime().load(test_plugin("sdk_frozen"));
  EXPECT_EQ(inferred_shape("frozen.repeat", {{"N"}}), PartialShape({"2*N"}));
}

Runtime with_structs(const std::string& size) {
  const Runtime runtime({.plugin_options = {{"shifty", size}}});
  runtime.load(test_plugin("sdk_shifty"));
  return runtime;
}

TEST(StructSizes, FieldsBeyondAnOlderSizeReadAsZero) {
  const Runtime runtime = with_structs("older");
  EXPECT_EQ(runtime.call("shifty.seven", {}).item<float>(), 7);

  const Schema schema = runtime.op("shifty.seven").schema();
  EXPECT_FALSE(schema.has_view || schema.has_decomposition || schema.has_gradient);
  EXPECT_EQ(schema.outputs[0].revision, 0);
}

TEST(StructSizes, FieldsOfANewerSizeAreIgnored) {
  EXPECT_EQ(with_structs("newer").call("shifty.seven", {}).item<float>(), 7);
}

TEST(StructSizes, ASizeThatWasNeverSetIsRefused) {
  EXPECT_THAT([] { with_structs("unsized"); }, Fails(ErrorCode::plugin_fault, "struct_size"));
}

TEST(Interfaces, AnUnknownOneIsRefusedOnlyIfItMustBeUnderstood) {
  EXPECT_TRUE(with_structs("").find_op("shifty.seven"));
  EXPECT_THAT([] { with_structs("demanding"); }, Fails(ErrorCode::unsupported, "future.tables"));
}

}  // namespace
}  // namespace tenon::test
