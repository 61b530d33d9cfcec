#include <fmt/format.h>

#include <cmath>

#include "opctl/execution.hpp"
#include "opctl/json.hpp"
#include "opctl/mapped_files.hpp"
#include "opctl/progress.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

template <typename T>
Json exact_elements(const Tensor& tensor) {
  const std::vector<T> elements = tensor.to_vector<T>();
  return std::vector<Json>(elements.begin(), elements.end());
}

/// The elements in row-major order. JSON has no NaN or infinity, so those are strings.
Json elements_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::int64) {
    return exact_elements<int64_t>(tensor);
  }
  if (tensor.dtype() == DType::uint64) {
    return exact_elements<uint64_t>(tensor);
  }

  std::vector<Json> elements;
  for (const double element : tensor.to_doubles()) {
    if (tensor.dtype() == DType::boolean) {
      elements.emplace_back(element != 0);
    } else if (sdk::kIntegers.contains(tensor.dtype())) {
      elements.emplace_back(static_cast<int64_t>(element));
    } else if (std::isfinite(element)) {
      elements.emplace_back(element);
    } else {
      elements.emplace_back(std::isnan(element) ? "nan" : fmt::to_string(element));
    }
  }
  return elements;
}

void print_outputs_as_json(const NamedTensors& outputs, bool with_elements) {
  std::vector<Json> list;
  for (const auto& [name, tensor] : outputs) {
    Json& json = list.emplace_back(ValueType{name, tensor.dtype(), tensor.shape()});
    if (with_elements) {
      json.set("elements", elements_of(tensor));
    }
  }
  Json::object({{"outputs", list}}).print();
}

void print_outputs(const NamedTensors& outputs, bool with_elements) {
  const char* gap = "";
  for (const auto& [name, tensor] : outputs) {
    fmt::print("{}{}: {} {}\n", gap, printable(name), name_of(tensor.dtype()),
               to_string(tensor.shape()));
    if (with_elements) {
      fmt::print("{}\n", to_string(tensor));
      gap = "\n";
    }
  }
}

NamedTensors outputs_of(const Execution& execution) {
  const Progress progress("running");
  NamedTensors outputs = apart_from_mapped_files(execution.function(execution.inputs));
  execution.function.device().synchronize();
  return outputs;
}

class RunCommand : public Command {
 public:
  Options options() override {
    Options options = execution_.options();
    options.push_back({"-o,--output", &output_,
                       "Write the outputs to this file, such as out.npz, instead of printing them",
                       "FILE"});
    return options;
  }

  void run(const Settings& settings) override {
    const Execution execution = execution_.prepare(settings);
    const NamedTensors outputs = outputs_of(execution);

    if (!output_.empty()) {
      execution.function.graph().runtime().write_tensors(output_, outputs);
    }
    if (settings.json) {
      print_outputs_as_json(outputs, output_.empty());
    } else {
      print_outputs(outputs, output_.empty());
    }
  }

 private:
  ExecutionOptions execution_;
  std::string output_;
};

const CommandRegistration<RunCommand> kRun(
    "run",
    {.summary = "Run a model, and print or save its outputs",
     .examples = {
         "opctl run classifier.onnx --input features=batch.npy",
         "opctl run encoder.onnx --input tokens.npz --output out.npz --threads 2",
         "opctl run resnet.onnx --input images.npy --select logits --device cuda --strict"}});

}  // namespace
}  // namespace tenon::opctl
