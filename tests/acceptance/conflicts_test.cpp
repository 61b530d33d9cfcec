// A conflict that inference meets is never lost, and no kernel of a graph runs before it is found.

#include <tenon/ops.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

using testing::HasSubstr;

class Conflicts : public testing::TestWithParam<Mode> {
 protected:
  Conflicts() { runtime_.load(test_plugin("acceptance_careless")); }

  Tensor zeros(const Shape& shape, DType dtype = DType::float32) {
    const std::vector<char> bytes(shape.count() * element_bytes(dtype));
    return Tensor::copy_of(runtime_, dtype, shape, bytes.data());
  }

  /// The error of a graph in which a kernel that announces itself comes before `op`.
  Error error_in_graph(const std::string& op, const Tensors& inputs) {
    const Program program = [&](Tensors in) {
      in.back() = runtime_.call("careless.announce", {in.back()});
      return Tensors{runtime_.call(op, in)};
    };
    return error_of(
        [&] { return runtime_.compile(trace(program, inputs), {.mode = GetParam()}).run(inputs); });
  }

  Error error_in_call(const std::string& op, const Tensors& inputs) {
    return error_of([&] { return runtime_.op(op)(inputs); });
  }

  static Error error_of(const std::function<Tensors()>& body) {
    try {
      body();
    } catch (const Error& error) {
      return error;
    }
    return {ErrorCode::unsupported, "nothing was thrown"};
  }

  int kernels_run_ = 0;
  int hooks_gone_on_ = 0;
  Runtime runtime_{{.log = [this](LogLevel, std::string_view message) {
    kernels_run_ += message == "a kernel ran" ? 1 : 0;
    hooks_gone_on_ += message == "the hook took the shapes to be one" ? 1 : 0;
  }}};
};

INSTANTIATE_TEST_SUITE_P(, Conflicts, every_mode(), mode_name);

TEST_P(Conflicts, StopWhereBeforeAnyKernelRuns) {
  const Tensors inputs = {zeros({4}, DType::boolean), zeros({3, 2}), zeros({3, 2})};
  for (const Error& error : {error_in_graph("where", inputs), error_in_call("where", inputs)}) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_input);
    EXPECT_EQ(error.op(), "where");
    EXPECT_EQ(error.cause(), "the shapes do not broadcast");
    EXPECT_THAT(error.what(), HasSubstr("axis 1: 4 is not 2"));
  }
  EXPECT_EQ(kernels_run_, 0);
}

TEST_P(Conflicts, NameTheNodeAndWhereItsInputsCameFrom) {
  const Error error =
      error_in_graph("where", {zeros({4}, DType::boolean), zeros({3, 2}), zeros({3, 2})});
  EXPECT_STREQ(error.what(),
               "where0 (where, plugin elementwise 1.0.0): the shapes do not broadcast\n"
               "  condition  bool (4,)        graph input 'in0'\n"
               "  x          float32 (3, 2)   graph input 'in1'\n"
               "  y          float32 (3, 2)   output 0 of announce0\n"
               "  axis 1: 4 is not 2");
}

TEST_P(Conflicts, StickWhenTheHookThenReportsSuccess) {
  for (const Shape& other : {Shape{3, 5}, Shape{3}}) {
    const Tensors inputs = {zeros({3, 2}), zeros(other)};
    for (const Error& error :
         {error_in_graph("careless.first", inputs), error_in_call("careless.first", inputs)}) {
      EXPECT_EQ(error.code(), ErrorCode::invalid_input);
      EXPECT_EQ(error.op(), "careless.first");
      EXPECT_EQ(error.cause(), "the operands must have one shape");
    }
  }
  EXPECT_EQ(kernels_run_, 0);
}

TEST_P(Conflicts, EndTheHookBeforeItReliesOnTheEquality) {
  const Tensors inputs = {zeros({3, 2}), zeros({3, 5})};
  EXPECT_EQ(error_in_graph("careless.first", inputs).code(), ErrorCode::invalid_input);
  EXPECT_EQ(error_in_call("careless.first", inputs).code(), ErrorCode::invalid_input);
  EXPECT_EQ(hooks_gone_on_, 0);
}

TEST_P(Conflicts, AreNotFoundWhereThereAreNone) {
  const Program program = [&](const Tensors& in) { return runtime_.op("careless.first")(in); };
  EXPECT_EQ(run_in(GetParam(), program, {zeros({3, 2}), zeros({3, 2})})[0].shape(), Shape({3, 2}));
  EXPECT_EQ(kernels_run_, 1);
  EXPECT_GT(hooks_gone_on_, 0);
}

}  // namespace
}  // namespace tenon::test
