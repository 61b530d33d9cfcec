// What Tenon promises a host, shown on the example server.

#include <array>
#include <csignal>
#include <future>
#include <set>
#include <thread>

#include "server/service.hpp"
#include "support/folders.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using server::Service;
using server::ServiceOptions;
using server::Status;

// Enough work that kernels spread it over threads.
constexpr int64_t kManyRows = 1 << 18;

std::set<fs::path> thread_ids() { return {fs::directory_iterator("/proc/self/task"), {}}; }

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

/// Serves score = relu(a + b) for rows (a, b), from a folder with the project's plugins and a
/// probe.
class Server : public testing::Test {
 protected:
  Server() {
    for (const auto& library : fs::directory_iterator(project_plugin("x").parent_path())) {
      fs::create_symlink(library, folder_.path() / library.path().filename());
    }
    fs::create_symlink(test_plugin("sdk_probe"), folder_ / "libprobe.so");
  }

  /// `step` stands between the sum and the ReLU. The output `unused` would be a plugin's fault.
  [[nodiscard]] Service start(const std::string& step = "Identity") const {
    const std::string model = R"(
      <ir_version: 10, opset_import: ["" : 21, "probe" : 1]>
      scorer (float[N, 2] features) => (float[N, 1] score, float[N, 2] unused)
      <int64[1] axes = {1}> {
        total = ReduceSum (features, axes)
        passed = )" + step + R"( (total)
        score = Relu (passed)
        unused = probe.throw <where = "kernel"> (features)
      })";
    return {std::as_bytes(std::span(model)), "scorer.onnxtxt", options_};
  }

  /// Scores rows of (1, `second`), and checks the scores if that succeeds.
  static Status request(const Service& service, int64_t rows, const Cancellation& cancellation = {},
                        float second = 2) {
    std::vector<float> features(rows * 2, 1);
    for (int64_t row = 0; row < rows; ++row) {
      features[(2 * row) + 1] = second;
    }
    std::vector<float> scores(rows, -1);
    const Status status = service.score(features, scores, cancellation);
    EXPECT_TRUE(status != Status::ok || std::ranges::count(scores, 1 + second) == rows);
    return status;
  }

  /// Calls `react` on the thread that logs `message`.
  void when_logged(const std::string& message, const std::function<void()>& react) {
    options_.log = [=](LogLevel /*level*/, std::string_view logged) {
      if (logged == message) {
        react();
      }
    };
  }

  ScratchFolder folder_;
  ServiceOptions options_{.plugin_folder = folder_.path()};
};

TEST_F(Server, WritesTheChosenOutputOfAModelFromMemoryIntoItsOwnBuffer) {
  std::array scores = {-1.0F, -1.0F, -1.0F};
  EXPECT_EQ(start().score(std::array{1.0F, 2.0F, -5.0F, 1.0F}, std::span(scores).first(2)),
            Status::ok);
  EXPECT_THAT(scores, testing::ElementsAre(3, 0, -1));
  EXPECT_EQ(request(start(), 0), Status::ok);
}

TEST_F(Server, LendsItsThreadsAndGetsNoOthers) {
  const std::set<fs::path> before = thread_ids();
  const Service service = start();
  EXPECT_EQ(request(service, kManyRows), Status::ok);
  EXPECT_GT(options_.pool->task_count(), 0);
  EXPECT_THAT(thread_ids(), testing::IsSubsetOf(before));
}

TEST_F(Server, CanKeepAllWorkOnTheCallingThread) {
  const std::set<fs::path> before = thread_ids();
  const Runtime alone({.threads = 1});
  const std::vector<float> ones(kManyRows, 1);
  EXPECT_EQ(alone.call("sum", {alone.tensor(std::span(ones))}).item<float>(), kManyRows);
  EXPECT_THAT(thread_ids(), testing::IsSubsetOf(before));
}

TEST_F(Server, LendsItsMemoryAndGetsAllOfItBack) {
  {
    const Service service = start("probe.announce");
    const size_t idle = options_.allocator->bytes_in_use();
    EXPECT_EQ(request(service, kManyRows), Status::ok);
    EXPECT_GE(options_.allocator->bytes_in_use(), idle + (kManyRows * sizeof(float)));
    service.trim();
    EXPECT_EQ(options_.allocator->bytes_in_use(), idle);
  }
  EXPECT_EQ(options_.allocator->bytes_in_use(), 0);
}

TEST_F(Server, WarmsSizesAndTrimsItsPlans) {
  int plans_made = 0;
  when_logged("probe: prepared", [&] { ++plans_made; });
  options_.plan_cache_size = 2;
  const Service service = start("probe.announce");

  service.warm(5);
  EXPECT_EQ(plans_made, 1);
  EXPECT_EQ(request(service, 5), Status::ok);
  EXPECT_EQ(plans_made, 1);

  EXPECT_EQ(request(service, 6), Status::ok);
  EXPECT_EQ(request(service, 7), Status::ok);
  EXPECT_EQ(service.plan_count(), 2);
  service.trim();
  EXPECT_EQ(service.plan_count(), 0);
}

TEST_F(Server, AnswersOthersWhileItCompilesForOne) {
  std::function<void()> during_compilation;
  when_logged("probe: prepared", [&] {
    if (const auto action = std::exchange(during_compilation, nullptr)) {
      action();
    }
  });
  const Service service = start("probe.announce");
  service.warm(1);

  std::future<bool> others;
  during_compilation = [&] {
    others = std::async(std::launch::async, [&] {
      return request(service, 1) == Status::ok && request(service, 3) == Status::ok;
    });
    EXPECT_EQ(others.wait_for(60s), std::future_status::ready);
  };
  EXPECT_EQ(request(service, 2), Status::ok);
  EXPECT_TRUE(others.get());
}

TEST_F(Server, AnswersManyClientsAtOnce) {
  const Service service = start();
  std::vector<std::jthread> clients;
  for (const float client : {1.0F, 2.0F, 3.0F, 4.0F}) {
    clients.emplace_back([&service, client] {
      for (const int64_t rows : {1L, 7L, kManyRows, 0L, 7L, 1L}) {
        EXPECT_EQ(request(service, rows, {}, client), Status::ok);
      }
    });
  }
}

TEST_F(Server, GivesUpAtADeadline) {
  const auto now = std::chrono::steady_clock::now;
  const Service quick = start();
  EXPECT_EQ(request(quick, 1, {.deadline = now() - 1s}), Status::timed_out);
  EXPECT_EQ(request(quick, 1, {.deadline = now() + 1h}), Status::ok);

  const Service endless = start("probe.spin");
  endless.warm(1);
  EXPECT_EQ(request(endless, 1, {.deadline = now() + 20ms}), Status::timed_out);
}

TEST_F(Server, CancelsARunningKernel) {
  std::stop_source source;  // NOLINT(misc-const-correctness)
  when_logged("probe: spinning", [&] { source.request_stop(); });
  EXPECT_EQ(request(start("probe.spin"), 1, {.stop = source.get_token()}), Status::timed_out);
}

TEST_F(Server, TellsFailuresApartAndGoesOn) {
  options_.memory_budget = kManyRows;
  const Service service = start("probe.announce");
  std::array<float, 3> too_many{};
  EXPECT_EQ(service.score(std::array{1.0F, 2.0F}, too_many), Status::bad_request);
  EXPECT_EQ(request(service, kManyRows), Status::overloaded);
  EXPECT_EQ(request(service, 1), Status::ok);

  EXPECT_EQ(request(start("probe.throw <where = \"kernel\">"), 1), Status::internal_error);
  EXPECT_EQ(request(start("probe.no_kernel"), 1), Status::not_implemented);
}

TEST_F(Server, UsesOnlyThePluginsThatItNames) {
  fs::remove(folder_ / "libtenon_onnx.so");
  EXPECT_THAT([&] { static_cast<void>(start()); }, Rejects("no known format"));
}

TEST_F(Server, IsNeverPrintedToAndKeepsItsSignals) {
  const auto handlers = signal_handlers();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  static_cast<void>(folder_.write("libempty.so", ""));
  const Status good = request(start(), kManyRows);
  const Status bad = request(start("probe.throw <where = \"kernel\">"), 1);

  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(good, Status::ok);
  EXPECT_EQ(bad, Status::internal_error);
  EXPECT_EQ(signal_handlers(), handlers);
}

TEST_F(Server, MayDropARuntimeBeforeItsTensors) {
  const std::vector<float> ones(1000, 1);
  Tensor survivor = Runtime({.allocator = options_.allocator}).tensor(std::span(ones));
  EXPECT_EQ(survivor.device().runtime().call("sum", {survivor}).item<float>(), 1000);
  EXPECT_GT(options_.allocator.use_count(), 1);

  survivor = {};
  EXPECT_EQ(options_.allocator.use_count(), 1);
}

}  // namespace
}  // namespace tenon::test
