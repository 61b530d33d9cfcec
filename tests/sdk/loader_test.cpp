// Whatever a plugin's file holds or its code does, the host survives and is told why.

#include <atomic>
#include <cstdlib>
#include <thread>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Status = PluginInfo::Status;

PluginInfo listed(const Runtime& runtime, const fs::path& library) {
  for (const PluginInfo& plugin : runtime.plugins()) {
    if (plugin.path == fs::weakly_canonical(library)) {
      return plugin;
    }
  }
  throw std::runtime_error(library.string() + " is not listed");
}

class Loader : public testing::Test {
 protected:
  fs::path copy_of(const std::string& target, const std::string& name = "libcopy.so") {
    return folder_.write(name, read_file(test_plugin(target)));
  }

  /// A library in the folder is listed with the reason when found, and is an error when named.
  void expect_refused(const fs::path& library, ErrorCode code, const std::string& reason,
                      const std::string& option = "shifty", const std::string& value = "") {
    const Runtime runtime(
        {.plugin_folders = {folder_.path()}, .plugin_options = {{option, value}}});
    EXPECT_EQ(listed(runtime, library).status, Status::refused);
    EXPECT_THAT(listed(runtime, library).reason, HasSubstr(reason));
    EXPECT_THAT([&] { runtime.load(library); }, Fails(code, reason));

    EXPECT_FALSE(runtime.find_op("shifty.seven") || runtime.find_op("probe.spin"));
    EXPECT_EQ(runtime.call("add", {runtime.tensor(1), runtime.tensor(2)}).item<int>(), 3);
  }

  ScratchFolder folder_;
};

TEST_F(Loader, RefusesAnEmptyFile) {
  expect_refused(folder_.write("libempty.so", ""), ErrorCode::invalid_input, "the file is empty");
}

TEST_F(Loader, RefusesAFileThatIsNoLibrary) {
  expect_refused(folder_.write("libtext.so", "INPUT(libother.so.1)\n"), ErrorCode::invalid_input,
                 "not a shared library");
}

TEST_F(Loader, RefusesAFileThatIsCutAnywhere) {
  const std::string whole = read_file(test_plugin("sdk_shifty"));
  expect_refused(folder_.write("libcut.so", whole.substr(0, whole.size() - 1)),
                 ErrorCode::invalid_input, "cut short");

  const Runtime runtime({.search_plugins = false});
  for (size_t length = 4; length < whole.size(); length += 1 + (length / 16)) {
    const fs::path cut = folder_.write("libcut.so", whole.substr(0, length));
    EXPECT_THAT([&] { runtime.load(cut); }, Rejects("cut short")) << length << " bytes";
  }
}

TEST_F(Loader, RefusesALibraryThatIsNoPlugin) {
  expect_refused(copy_of("sdk_dependency"), ErrorCode::invalid_input, "not a Tenon plugin");
}

TEST_F(Loader, NamesAMissingDependency) {
  expect_refused(copy_of("sdk_dependent"), ErrorCode::io, "libsdk_dependency.so");
}

TEST_F(Loader, NamesAMissingFile) {
  EXPECT_THAT([&] { Runtime().load(folder_ / "libabsent.so"); },
              Fails(ErrorCode::io, "libabsent.so"));
}

TEST_F(Loader, RefusesAnOperatorThatAnotherPluginProvides) {
  expect_refused(copy_of("sdk_shifty"), ErrorCode::invalid_input,
                 "operator 'add' (version 1) is already provided by plugin 'elementwise'", "shifty",
                 "duplicate");
}

TEST_F(Loader, RefusesAnOperatorThatIsDefinedTwice) {
  expect_refused(copy_of("sdk_shifty"), ErrorCode::plugin_fault, "twice", "shifty", "twice");
}

TEST_F(Loader, KeepsNothingOfAnEntryPointThatFailsHalfway) {
  expect_refused(copy_of("sdk_shifty"), ErrorCode::device, "the licence server is down", "shifty",
                 "fails");

  unsetenv("SHIFTY_RELEASED");
  const Runtime runtime(
      {.plugin_folders = {folder_.path()}, .plugin_options = {{"shifty", "fails"}}});
  EXPECT_STREQ(std::getenv("SHIFTY_RELEASED"), "yes");
}

TEST_F(Loader, KeepsNothingOfAnEntryPointThatThrows) {
  expect_refused(copy_of("sdk_probe"), ErrorCode::plugin_fault, "tripped in the entry point",
                 "probe.throw_on_entry");
}

TEST_F(Loader, TakesAMendedFile) {
  const Runtime runtime;
  EXPECT_THAT([&] { runtime.load(folder_.write("libcopy.so", "")); }, Rejects("empty"));
  EXPECT_EQ(runtime.load(copy_of("sdk_shifty")).status, Status::loaded);
}

TEST_F(Loader, LoadsAPluginOnceHoweverItIsReached) {
  const fs::path library = copy_of("sdk_shifty");
  fs::create_symlink(library, folder_ / "liblink.so");
  const Runtime runtime({.plugin_folders = {folder_.path(), folder_ / "."}});

  for (const fs::path& way : {library, folder_ / "liblink.so", test_plugin("sdk_shifty")}) {
    EXPECT_EQ(runtime.load(way).path, fs::canonical(library)) << way;
  }
  EXPECT_EQ(runtime.op("shifty.seven").kernels().size(), 1);
}

TEST_F(Loader, RefusesAnotherPluginOfTheSameName) {
  const Runtime runtime;
  runtime.load(test_plugin("template_c"));
  EXPECT_THAT([&] { runtime.load(test_plugin("template_cpp")); },
              Rejects("a plugin named 'my_plugin' was already found"));
}

TEST_F(Loader, LoadsWhileOtherThreadsRun) {
  for (int round = 0; round < 10; ++round) {
    const Runtime runtime({.threads = 1});
    GraphBuilder builder(runtime);
    const Tensor x = builder.input("x", DType::float32);
    builder.output("y", runtime.call("add", {x, x}));
    const Function function = runtime.compile(builder.finish());

    std::atomic<int> calls = 0;
    const std::jthread caller([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++calls) {
        const Tensor square = runtime.call("square", {runtime.tensor(3.0F)});
        EXPECT_EQ(function({{"x", square}})["y"].item<float>(), 18);
      }
    });
    while (calls == 0) {
      std::this_thread::yield();
    }

    const auto load_all = [&] {
      for (const char* target : {"sdk_frozen", "sdk_probe", "template_c", "sdk_shifty"}) {
        runtime.load(test_plugin(target));
      }
      EXPECT_EQ(runtime.call("shifty.seven", {}).item<float>(), 7);
    };
    const std::jthread rival(load_all);
    load_all();
  }
}

TEST_EVERY_MODE(AnException);

TEST_P(AnException, InAnyHookOrKernelBecomesAnError) {
  runtime().load(test_plugin("sdk_probe"));
  for (const std::string place : {"dtype", "shape", "prepare", "kernel", "task"}) {
    const auto throwing = [&](const char* what) -> std::function<void()> {
      return [&, what] { call("probe.throw", {scalar(1)}, {{"where", place}, {"what", what}}); };
    };
    EXPECT_THAT(throwing("logic_error"), Fails(ErrorCode::plugin_fault, "tripped in " + place));
    EXPECT_THAT(throwing("integer"), Fails(ErrorCode::plugin_fault, "unknown type"));
    EXPECT_THAT(throwing("bad_alloc"), Fails(ErrorCode::out_of_memory, "probe.throw"));
  }
  EXPECT_THAT(call("probe.throw", {scalar(1)}), IsTensor(scalar(1)));
}

}  // namespace
}  // namespace tenon::test
