#include <fmt/format.h>

#include <fstream>
#include <numeric>
#include <optional>

#include "opctl/execution.hpp"
#include "opctl/json.hpp"
#include "opctl/made_inputs.hpp"
#include "opctl/mapped_files.hpp"
#include "opctl/profile.hpp"
#include "opctl/progress.hpp"
#include "opctl/terminal.hpp"
#include "opctl/timing.hpp"

namespace tenon::opctl {
namespace {

/// What a benchmark found.
struct Measurement {
  double load_ms = 0;
  double first_result_ms = 0;
  int64_t runs = 0;
  double min_us = 0;
  double median_us = 0;
  double mean_us = 0;
  double p90_us = 0;
  double p99_us = 0;
  int64_t peak_rss_bytes = 0;
  std::vector<ValueType> inputs = {};
  std::vector<ValueType> made_inputs = {};
};

/// getrusage would count the memory of the process that started this one.
int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }

  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

/// The microseconds of each run, for as many as fit in `duration` and at least `least_runs`.
std::vector<double> time_runs(const Function& function, const std::vector<Tensor>& inputs,
                              Seconds duration, size_t least_runs) {
  // Samples count toward the peak memory.
  constexpr size_t kMostRuns = 200'000;

  const Device device = function.device();
  std::vector<double> samples;
  const Clock::time_point start = Clock::now();
  Clock::time_point end = start;
  while (samples.size() < least_runs || (samples.size() < kMostRuns && end - start < duration)) {
    const Clock::time_point before = Clock::now();
    const std::vector<Tensor> outputs = function.run(inputs);
    device.synchronize();
    end = Clock::now();
    samples.push_back(Microseconds(end - before).count());
  }
  return samples;
}

void measure_runs(const Function& function, const NamedTensors& inputs, Seconds duration,
                  Measurement& measurement) {
  constexpr double kWarmUpShare = 0.1;
  constexpr size_t kLeastRuns = 3;

  std::vector<Tensor> ordered;
  for (const ValueType& input : function.graph().inputs()) {
    ordered.push_back(inputs[input.name]);
  }
  time_runs(function, ordered, duration * kWarmUpShare, 1);
  std::vector<double> samples = time_runs(function, ordered, duration, kLeastRuns);

  measurement.runs = std::ssize(samples);
  measurement.mean_us =
      std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
  measurement.min_us = quantile(samples, 0);
  measurement.median_us = quantile(samples, 0.5);
  measurement.p90_us = quantile(samples, 0.9);
  measurement.p99_us = quantile(samples, 0.99);
  measurement.peak_rss_bytes = peak_resident_bytes();
}

/// Gives the inputs on the function's device. Neither the attempts that fail nor the making of
/// inputs count toward the time of the first result.
NamedTensors measure_first_run(const Execution& execution, Measurement& measurement) {
  const Function& function = execution.function;
  NamedTensors placed;
  try_inputs(execution, [&](const NamedTensors& inputs, const Cancellation& cancellation) {
    const Clock::time_point start = Clock::now();
    placed = {};
    for (const auto& [name, tensor] : inputs) {
      placed.add(name, tensor.to(function.device()));
    }
    function(placed, {.cancellation = cancellation});
    function.device().synchronize();
    measurement.first_result_ms = measurement.load_ms + Milliseconds(Clock::now() - start).count();
  });
  measurement.inputs = types_of_tensors(placed);
  measurement.made_inputs = made_among(placed, execution);
  return placed;
}

Json measurement_as_json(const Measurement& measurement, const Execution& execution) {
  const Device device = execution.function.device();
  return Json::object(
      {{"median_us", measurement.median_us},
       {"min_us", measurement.min_us},
       {"mean_us", measurement.mean_us},
       {"p90_us", measurement.p90_us},
       {"p99_us", measurement.p99_us},
       {"runs", measurement.runs},
       {"load_ms", measurement.load_ms},
       {"first_result_ms", measurement.first_result_ms},
       {"peak_rss_bytes", measurement.peak_rss_bytes},
       {"device", device.name()},
       {"threads", device.thread_count()},
       {"mode", name_of(execution.mode)},
       {"inputs", std::vector<Json>(measurement.inputs.begin(), measurement.inputs.end())}});
}

void print_measurement(const Measurement& measurement, const Execution& execution) {
  const bool is_slow = measurement.median_us >= 1000;
  const auto time = [is_slow](double microseconds) {
    return is_slow ? fmt::format("{:.3f} ms", microseconds / 1000)
                   : fmt::format("{:.2f} µs", microseconds);
  };
  const Device device = execution.function.device();
  const double mebibytes = static_cast<double>(measurement.peak_rss_bytes) / (1024 * 1024);

  Table table;
  table.add({"median", time(measurement.median_us)});
  table.add({"fastest", time(measurement.min_us)});
  table.add({"90th percentile", time(measurement.p90_us)});
  table.add({"99th percentile", time(measurement.p99_us)});
  table.add({"first result", fmt::format("{:.1f} ms, of which {:.1f} ms loading",
                                         measurement.first_result_ms, measurement.load_ms)});
  table.add({"peak memory", fmt::format("{:.1f} MiB", mebibytes)});
  table.add(
      {"runs", fmt::format("{} on {}, {}, {} mode", measurement.runs, device.name(),
                           counted(device.thread_count(), "thread"), name_of(execution.mode))});
  list_made_inputs(measurement.made_inputs, table);
  table.print();
}

class BenchCommand : public Command {
 public:
  Options options() override {
    Options options = execution_.options_with_shapes();
    options.push_back({.name = "--seconds",
                       .target = &seconds_,
                       .help = "How long to measure; 2 by default",
                       .value = "S",
                       .minimum = 0});
    options.push_back({"--profile", &profile_, "Also time each operator and step"});
    options.push_back({"--trace", &trace_, "Write the steps' times as a Chrome trace", "FILE"});
    return options;
  }

  void run(const Settings& settings) override {
    const Clock::time_point start = Clock::now();
    const Execution execution = execution_.prepare(settings);
    const Function& function = execution.function;
    const bool times_steps = profile_ || !trace_.empty();
    if (times_steps && execution.mode == Mode::eager) {
      throw UsageError("the eager mode has no plan to profile; use --mode graph");
    }

    Measurement measurement{.load_ms = Milliseconds(Clock::now() - start).count()};
    std::optional<Profile> profile;
    {
      Progress progress("getting the first result");
      const NamedTensors inputs = measure_first_run(execution, measurement);
      progress.show(fmt::format("measuring for {} s", seconds_));
      measure_runs(function, inputs, Seconds(seconds_), measurement);
      if (times_steps) {
        progress.show("timing each step");
        profile.emplace(function, inputs, Seconds(seconds_));
      }
    }
    check_mapped_files();
    if (!trace_.empty()) {
      profile->write_trace(trace_);
    }
    report(settings, execution, measurement, profile_ ? &*profile : nullptr);
  }

 private:
  static void report(const Settings& settings, const Execution& execution,
                     const Measurement& measurement, const Profile* profile) {
    if (settings.json) {
      Json json = measurement_as_json(measurement, execution);
      if (profile != nullptr) {
        json.set("profile", profile->json());
      }
      json.print();
      return;
    }

    if (profile != nullptr) {
      profile->print();
      fmt::print("\n");
    }
    print_measurement(measurement, execution);
  }

  ExecutionOptions execution_;
  double seconds_ = 2;
  bool profile_ = false;
  std::string trace_;
};

const CommandRegistration<BenchCommand> kBench(
    "bench", {.summary = "Time a model, as a whole or step by step",
              .examples = {"opctl bench resnet.onnx",
                           "opctl bench encoder.onnx --shape input_ids=1x128 --threads 2",
                           "opctl bench resnet.onnx --input images.npy --device cuda --json",
                           "opctl bench resnet.onnx --profile --trace steps.json"}});

}  // namespace
}  // namespace tenon::opctl
