// Trains a small convolutional network on pictures that it generates. See docs/training.md.

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <string>
#include <tenon/ops.hpp>
#include <tenon/train.hpp>
#include <utility>

#include "network.hpp"
#include "stripes.hpp"

namespace example {
namespace {

using namespace tenon;
using Clock = std::chrono::steady_clock;

struct Settings {
  int64_t steps = 200;
  int64_t batch = 64;
  float learning_rate = 0.002F;
  int64_t seed = 0;
  int64_t report_every = 10;
  int64_t save_every = 100;
  std::string checkpoint;
  std::string device = "cpu";
  std::string mode = "compiled";
  int threads = 0;
  bool distributed = false;
};

void add_options(CLI::App& app, Settings& settings) {
  const CLI::Range positive(1, INT32_MAX);
  const CLI::Range not_negative(0, INT32_MAX);

  app.option_defaults()->always_capture_default();
  app.add_option("--steps", settings.steps, "The step to stop after")->check(not_negative);
  app.add_option("--batch", settings.batch, "Images per step and process")->check(positive);
  app.add_option("--learning-rate", settings.learning_rate);
  app.add_option("--seed", settings.seed, "For the data and the first weights");
  app.add_option("--report-every", settings.report_every)->check(positive);
  app.add_option("--checkpoint", settings.checkpoint, "A .safetensors file to resume and save");
  app.add_option("--save-every", settings.save_every)->check(positive);
  app.add_option("--device", settings.device);
  app.add_option("--mode", settings.mode)->check(CLI::IsMember({"eager", "graph", "compiled"}));
  app.add_option("--threads", settings.threads, "0 takes one per core")->check(not_negative);
  app.add_flag("--distributed", settings.distributed, "Share each step among mpirun's processes");
}

/// Takes a seed and a step, and gives one process its part of that step's batch.
Model batch_source(int64_t batch, int64_t rank, int64_t processes) {
  return [=](const std::vector<Tensor>& inputs) {
    std::vector<Tensor> tensors = stripes(batch * processes, inputs[0], inputs[1]);
    for (Tensor& tensor : tensors) {
      tensor = ops::slice(tensor, {rank * batch}, {(rank + 1) * batch});
    }
    return tensors;
  };
}

void report(int64_t step, const std::vector<Tensor>& results, Clock::duration per_step) {
  std::printf("step %5lld  loss %.7f  accuracy %5.1f%%  %.2f ms per step\n",
              static_cast<long long>(step), results[0].item<float>(),
              100 * results[1].item<float>(),
              std::chrono::duration<double, std::milli>(per_step).count());
  std::fflush(stdout);
}

void train(const Settings& settings) {
  const Runtime runtime({.threads = settings.threads, .log = [](LogLevel level, auto message) {
                           if (level == LogLevel::warning) {
                             std::cerr << "warning: " << message << '\n';
                           }
                         }});
  const Device device = runtime.device(settings.device);
  const auto job = [&](const char* op, int64_t alone) {
    return settings.distributed ? runtime.call(op, {}).item<int64_t>() : alone;
  };
  const int64_t rank = job("collective.rank", 0);

  const Parameters state(device, settings.seed);
  const Parameter done = state.get("step", {}, {.dtype = DType::int64, .device = runtime});
  const Model source = state.compile(batch_source(settings.batch, rank, job("collective.size", 1)));
  const Tensor rate = runtime.tensor(settings.learning_rate).to(device);
  const auto inputs_for = [&](int64_t step) {
    std::vector<Tensor> inputs = source({runtime.tensor(settings.seed), runtime.tensor(step)});
    inputs.push_back(rate);
    return inputs;
  };

  // Tracing the step declares the parameters, so that a checkpoint has some to be loaded into.
  const Model model = training_step(state, settings.distributed);
  state.infer(model, inputs_for(0));
  if (!settings.checkpoint.empty() && std::filesystem::exists(settings.checkpoint)) {
    state.load(settings.checkpoint);
  }

  const auto save = [&] {
    if (rank == 0 && !settings.checkpoint.empty()) {
      state.save(settings.checkpoint);
    }
  };
  int64_t reported = done.value().item<int64_t>();
  if (rank == 0) {
    std::cout << state.scope("network") << "starting after step " << reported << '\n';
  }

  // Saving once at the start tells of a bad path before any work could be lost.
  if (reported == 0) {
    save();
  }

  const Mode mode = settings.mode == "graph" ? Mode::graph : Mode::compiled;
  const Model take_step = settings.mode == "eager" ? model : state.compile(model, {.mode = mode});
  Clock::duration spent{};
  for (int64_t step = reported + 1; step <= settings.steps; ++step) {
    const std::vector<Tensor> inputs = inputs_for(step);
    device.synchronize();
    const Clock::time_point start = Clock::now();
    const std::vector<Tensor> results = take_step(inputs);
    device.synchronize();
    spent += Clock::now() - start;
    done.set(runtime.tensor(step));

    if (rank == 0 && (step % settings.report_every == 0 || step == settings.steps)) {
      report(step, results, std::exchange(spent, {}) / (step - std::exchange(reported, step)));
    }
    if (step % settings.save_every == 0 || step == settings.steps) {
      save();
    }
  }
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) try {
  CLI::App app("Trains a small convolutional network to tell the direction of noisy stripes.");
  example::Settings settings;
  example::add_options(app, settings);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  example::train(settings);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
