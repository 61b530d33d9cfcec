// Tenon's side of compare_gpu.py. Each command prints one JSON object of numbers, and the
// runtime's log on the standard error.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <tenon/tenon.hpp>
#include <utility>
#include <vector>

namespace tenon {
namespace {

using Clock = std::chrono::steady_clock;
using Report = std::map<std::string, double>;

constexpr auto kMeasuringTime = std::chrono::milliseconds(200);
constexpr int kWarmUpSamples = 3;
constexpr int kKernelBurst = 20;
constexpr int kScalarBurst = 1000;

constexpr const char* kUsage = R"(usage: gpu_bench --device DEVICE COMMAND [--capture]
  kernels ROWS COLUMNS                  time the bandwidth-bound kernels, in microseconds
  time MODEL INPUTS.npz                 time a model
  compare MODEL INPUTS.npz OUTPUTS.npz  write its first output as "device" and as "cpu"
  decode MODEL PROMPT COUNT OUTPUT.npz  time tokens in a session, and write the last one's scores
)";

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

/// The time of one call, where the host waits for the device after each `burst` of them.
double median_microseconds(const Device& device, int burst, const std::function<void()>& work) {
  const auto sample = [&] {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < burst; ++call) {
      work();
    }
    device.synchronize();
    return microseconds_since(start) / burst;
  };

  for (int index = 0; index < kWarmUpSamples; ++index) {
    sample();
  }

  std::vector<double> samples;
  for (const auto deadline = Clock::now() + kMeasuringTime; Clock::now() < deadline;) {
    samples.push_back(sample());
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

Tensor random_tensor(const Device& device, const Shape& shape, unsigned seed) {
  std::minstd_rand generator(seed);
  std::uniform_real_distribution<float> uniform(0, 1);
  std::vector<float> elements(shape.count());
  std::ranges::generate(elements, [&] { return uniform(generator); });
  return Tensor::copy_of(device, DType::float32, shape, elements.data());
}

/// tanh(x * y + x) * y
Function compile_chain(const Device& device) {
  const Runtime runtime = device.runtime();
  GraphBuilder builder(runtime);
  const Tensor x = builder.input("x", DType::float32);
  const Tensor y = builder.input("y", DType::float32);
  const Tensor sum = runtime.call("add", {runtime.call("multiply", {x, y}), x});
  builder.output("result", runtime.call("multiply", {runtime.call("tanh", {sum}), y}));
  return runtime.compile(builder.finish(), {.device = device});
}

Report time_kernels(const Device& device, int64_t rows, int64_t columns) {
  const Runtime runtime = device.runtime();
  const Tensor x = random_tensor(device, {rows, columns}, 1);
  const Tensor y = random_tensor(device, {rows, columns}, 2);
  const Tensor scale = random_tensor(device, {columns}, 3);
  const Tensor bias = random_tensor(device, {columns}, 4);
  const Tensor flat = runtime.call("reshape", {x}, {{"shape", {-1}}});
  const Function chain = compile_chain(device);

  const std::map<std::string, std::function<Tensor()>> kernels = {
      {"add", [&] { return runtime.call("add", {x, y}); }},
      {"fused chain", [&] { return chain.run(std::vector{x, y})[0]; }},
      {"row sums", [&] { return runtime.call("sum", {x}, {{"axes", {1}}}); }},
      {"column sums", [&] { return runtime.call("sum", {x}, {{"axes", {0}}}); }},
      {"softmax", [&] { return runtime.call("softmax", {x}); }},
      {"layer norm", [&] { return runtime.call("layer_norm", {x, scale, bias}); }},
      {"transpose", [&] { return runtime.call("transpose", {x}).dense(); }},
      {"row sorts", [&] { return runtime.call("sort", {x}); }},
      {"row cumsums", [&] { return runtime.call("cumsum", {x}, {{"axis", 1}}); }},
      {"flat cumsum", [&] { return runtime.call("cumsum", {flat}); }},
  };

  Report report;
  for (const auto& [name, work] : kernels) {
    report[name] = median_microseconds(device, kKernelBurst, work);
  }

  const Operator add = runtime.op("add");
  const std::vector scalars{random_tensor(device, {}, 5), random_tensor(device, {}, 6)};
  report["scalar add"] = median_microseconds(device, kScalarBurst, [&] { add(scalars); });
  return report;
}

/// A graph's inputs from a file, in the dtypes that it declares.
NamedTensors read_inputs(const Graph& graph, const std::string& file, const Device& device) {
  const Runtime runtime = device.runtime();
  const NamedTensors stored = runtime.read_tensors(file);

  NamedTensors inputs;
  for (const ValueType& input : graph.inputs()) {
    const Tensor converted = runtime.call("cast", {stored[input.name]}, {{"dtype", input.dtype}});
    inputs.add(input.name, converted.to(device));
  }
  return inputs;
}

Report time_model(const Device& device, const std::string& model, const std::string& input_file) {
  const Graph graph = device.runtime().read_graph(model);
  const NamedTensors inputs = read_inputs(graph, input_file, device);

  const Clock::time_point start = Clock::now();
  const Function function = device.runtime().compile(graph, {.device = device});
  function(inputs);
  device.synchronize();
  const double first_result = microseconds_since(start);

  return {{"first_result_us", first_result},
          {"median_us", median_microseconds(device, 1, [&] { function(inputs); })}};
}

Report compare(const Device& device, const std::string& model, const std::string& input_file,
               const std::string& output_file) {
  const Runtime runtime = device.runtime();
  const Graph graph = runtime.read_graph(model);

  const auto output_on = [&](const Device& where, int runs) {
    const Function function = runtime.compile(graph, {.device = where});
    const NamedTensors inputs = read_inputs(graph, input_file, where);
    Tensor output;
    for (int run = 0; run < runs; ++run) {
      output = function(inputs)[0];
    }
    return runtime.call("cast", {output.to(runtime)}, {{"dtype", DType::float32}});
  };

  // The last run on the device is the replay of a recording, as the timed ones are.
  runtime.write_tensors(output_file, {{"device", output_on(device, kWarmUpSamples + 1)},
                                      {"cpu", output_on(runtime, 1)}});
  return {};
}

/// A session that hands each "present" output on as its "past_key_values" input.
Session start_decoder(const Device& device, const Graph& graph) {
  constexpr std::string_view kPast = "past_key_values";
  CompileOptions options{.device = device};
  for (const ValueType& input : graph.inputs()) {
    if (input.name.starts_with(kPast)) {
      options.state.push_back({input.name, "present" + input.name.substr(kPast.size())});
    }
  }
  return device.runtime().compile(graph, options).session();
}

Report decode(const Device& device, const std::string& model, int64_t prompt, int64_t count,
              const std::string& output_file) {
  constexpr int64_t kFirstToken = 1000;
  const Runtime runtime = device.runtime();
  const Graph graph = runtime.read_graph(model);
  Session session = start_decoder(device, graph);

  const auto row = [&](int64_t length, int64_t first, int64_t step) {
    std::vector<int64_t> numbers(length);
    std::ranges::generate(numbers, [&] { return std::exchange(first, first + step); });
    return Tensor::copy_of(runtime, DType::int64, {1, length}, numbers.data());
  };
  const auto feed = [&](int64_t past, int64_t added) {
    NamedTensors inputs = {{"input_ids", row(added, kFirstToken, 1)},
                           {"attention_mask", row(past + added, 1, 0)}};
    if (std::ranges::count(graph.inputs(), "position_ids", &ValueType::name) > 0) {
      inputs.add("position_ids", row(added, past, 1));
    }
    Tensor logits = session(inputs)["logits"];
    device.synchronize();
    return logits;
  };

  Tensor logits = feed(0, prompt);
  std::vector<double> samples;
  for (int64_t token = 0; token < count; ++token) {
    const Clock::time_point start = Clock::now();
    logits = feed(prompt + token, 1);
    samples.push_back(microseconds_since(start));
  }
  runtime.write_tensors(output_file, {{"logits", logits.to(runtime)}});
  std::ranges::sort(samples);
  return {{"median_us", samples.at(samples.size() / 2)}};
}

void print(const Report& report) {
  const char* separator = "";
  std::cout << '{';
  for (const auto& [name, value] : report) {
    std::cout << separator << '"' << name << "\": " << value;
    separator = ", ";
  }
  std::cout << "}\n";
}

int run(std::vector<std::string> words) {
  const bool captures = std::erase(words, "--capture") > 0;
  const auto is_command = [&](const char* name, size_t argument_count) {
    return words.size() == 3 + argument_count && words[0] == "--device" && words[2] == name;
  };
  const auto device = [&] {
    const auto log = [](LogLevel, std::string_view message) { std::cerr << message << '\n'; };
    return Runtime({.log = log,
                    .strict_placement = true,
                    .plugin_options = {{"cuda.capture", captures ? "true" : "false"}}})
        .device(words[1]);
  };

  if (is_command("kernels", 2)) {
    print(time_kernels(device(), std::stoll(words[3]), std::stoll(words[4])));
  } else if (is_command("time", 2)) {
    print(time_model(device(), words[3], words[4]));
  } else if (is_command("compare", 3)) {
    print(compare(device(), words[3], words[4], words[5]));
  } else if (is_command("decode", 4)) {
    print(decode(device(), words[3], std::stoll(words[4]), std::stoll(words[5]), words[6]));
  } else {
    std::cerr << kUsage;
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace tenon

int main(int count, char** arguments) {
  try {
    return tenon::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
