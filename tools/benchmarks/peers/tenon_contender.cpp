// Takes Tenon's turns in the comparison with its peers.
#include <exception>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <tenon/ops/elementwise.hpp>
#include <tenon/tenon.hpp>
#include <vector>

#include "turns.hpp"

namespace tenon::bench {
namespace {

using Words = std::span<const std::string>;

constexpr const char* kUsage =
    "usage: tenon_contender THREADS add\n"
    "       tenon_contender THREADS model all|fuse|none MODEL RESULT.npz INPUTS.npz...\n"
    "       tenon_contender THREADS callers MODEL RESULT.npz INPUTS.npz\n";

void add_scalars(const Runtime& runtime) {
  const Tensor x = runtime.tensor(1.0F);
  const Tensor y = runtime.tensor(2.0F);
  if ((x + y).item<float>() != 3) {
    throw std::runtime_error("1 + 2 is not 3");
  }
  serve_turns([&] { return x + y; });
}

/// Writes the result for the first inputs, and then goes through all of them again and again.
void run_model(const Runtime& runtime, const std::string& passes, const std::string& model,
               const std::string& result, Words input_files) {
  const Function function = runtime.compile(runtime.read_graph(model),
                                            {.rewrite = passes == "all", .fuse = passes != "none"});
  std::vector<NamedTensors> inputs;
  for (const std::string& file : input_files) {
    inputs.push_back(runtime.read_tensors(file));
  }
  runtime.write_tensors(result, function(inputs[0]));

  size_t calls = 0;
  serve_turns([&] { return function(inputs[calls++ % inputs.size()]); });
}

/// Has each caller run one function on its own thread.
void share_function(int callers, const std::string& model, const std::string& result,
                    const std::string& input_file) {
  const Runtime runtime({.threads = 1});
  const Function function = runtime.compile(runtime.read_graph(model));
  const NamedTensors inputs = runtime.read_tensors(input_file);
  runtime.write_tensors(result, function(inputs));
  serve_turns([&] { return function(inputs); }, callers);
}

int contend(Words words) {
  if (words.size() == 5 && words[1] == "callers") {
    share_function(std::stoi(words[0]), words[2], words[3], words[4]);
    return 0;
  }

  const bool adds = words.size() == 2 && words[1] == "add";
  if (!adds && (words.size() < 6 || words[1] != "model")) {
    std::cerr << kUsage;
    return 2;
  }

  const Runtime runtime({.threads = std::stoi(words[0])});
  if (adds) {
    add_scalars(runtime);
  } else {
    run_model(runtime, words[2], words[3], words[4], words.subspan(5));
  }
  return 0;
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  try {
    return tenon::bench::contend(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
