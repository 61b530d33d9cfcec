// Plugins stand alone: each can be refused or removed, and the rest go on working.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Plugins : public testing::TestWithParam<Mode> {
 protected:
  static Tensor call_in(const Runtime& runtime, const std::string& op) {
    const Program program = [&](const Tensors& in) { return runtime.op(op)(in); };
    return run_in(GetParam(), program, {runtime.tensor({1.0F, 2.0F})})[0];
  }
};

INSTANTIATE_TEST_SUITE_P(, Plugins, every_mode(), mode_name);

fs::path plugin_folder() { return project_plugin("tenon_reduce").parent_path(); }

std::set<std::string> operators_of(const Runtime& runtime, const std::string& except_plugin = "") {
  std::set<std::string> names;
  for (const Operator& op : runtime.operators()) {
    if (op.schema().plugin != except_plugin) {
      names.insert(op.name());
    }
  }
  return names;
}

std::string output_of(const std::string& command) {
  std::string output;
  FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
  for (int next = 0; (next = std::fgetc(pipe)) != EOF;) {
    output += static_cast<char>(next);
  }
  EXPECT_EQ(pclose(pipe), 0) << command;
  return output;
}

std::string needed_libraries(const fs::path& library) {
  return output_of("readelf --dynamic '" + library.string() + "' | grep NEEDED");
}

TEST_P(Plugins, AreRefusedWithTheReasonWhileOthersWork) {
  const Runtime runtime;
  const auto load = [&runtime](const std::string& flaw) -> std::function<void()> {
    return [&runtime, flaw] { runtime.load(test_plugin("acceptance_" + flaw)); };
  };
  EXPECT_THAT(load("no_shape_hook"), Fails(ErrorCode::plugin_fault, "it has no shape hook"));
  EXPECT_THAT(load("no_dtype_hook"), Fails(ErrorCode::plugin_fault, "it has no dtype hook"));
  EXPECT_THAT(load("newer_abi"), Fails(ErrorCode::unsupported, "ABI 1.9"));

  EXPECT_EQ(std::ranges::count(runtime.plugins(), PluginInfo::Status::refused, &PluginInfo::status),
            3);
  EXPECT_FALSE(runtime.find_op("flawed.good"));
  EXPECT_EQ(call_in(runtime, "sum").item<float>(), 3.0F);
}

TEST_P(Plugins, TakeExactlyTheirOperatorsWithThem) {
  const ScratchFolder folder;
  for (const fs::directory_entry& library : fs::directory_iterator(plugin_folder())) {
    if (library.path() != project_plugin("tenon_reduce")) {
      fs::create_symlink(library.path(), folder / library.path().filename().string());
    }
  }
  const Runtime reduced({.search_plugins = false, .plugin_folders = {folder.path()}});

  const Runtime whole;
  ASSERT_TRUE(operators_of(whole).contains("sum"));
  EXPECT_EQ(operators_of(reduced), operators_of(whole, "reduce"));
  EXPECT_THAT([&] { call_in(reduced, "sum"); }, Fails(ErrorCode::unsupported, "'sum'"));
  EXPECT_THAT(call_in(reduced, "negative").to_vector<float>(), testing::ElementsAre(-1, -2));
}

TEST(Linking, TheCoreNeedsNoNumericLibrary) {
  EXPECT_THAT(
      needed_libraries(build_folder() / "lib" / "libtenon.so"),
      AllOf(HasSubstr("libfmt"), Not(testing::ContainsRegex("dnnl|tbb|hwy|blas|cuda|onnx"))));
}

TEST(Linking, NoPluginNeedsTheCoreOrAnotherPlugin) {
  int count = 0;
  for (const fs::directory_entry& library : fs::directory_iterator(plugin_folder())) {
    SCOPED_TRACE(library.path());
    EXPECT_THAT(needed_libraries(library), Not(HasSubstr("libtenon")));
    EXPECT_THAT(output_of("nm --dynamic --undefined-only '" + library.path().string() + "'"),
                Not(HasSubstr("tenon")));
    ++count;
  }
  EXPECT_GT(count, 8);
}

}  // namespace
}  // namespace tenon::test
