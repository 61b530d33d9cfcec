#include <fmt/format.h>

#include "generate/schema_text.hpp"
#include "opctl/json.hpp"
#include "opctl/model.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

void print_inference_as_json(const Inference& inference) {
  const auto list = [](const std::vector<ValueType>& types) {
    return std::vector<Json>(types.begin(), types.end());
  };
  Json::object({{"inputs", list(inference.inputs)},
                {"outputs", list(inference.outputs)},
                {"values", list(inference.values)},
                {"complete", inference.undetermined.empty()},
                {"undetermined", inference.undetermined}})
      .print();
}

void print_inference(const Inference& inference, bool with_values) {
  Table table({"", "NAME", "DTYPE", "SHAPE"});
  const auto add = [&](const char* role, const std::vector<ValueType>& types) {
    for (const ValueType& type : types) {
      table.add({role, type.name, std::string(name_of(type.dtype)), to_string(type.shape)});
    }
  };
  add("input", inference.inputs);
  if (with_values) {
    add("value", inference.values);
  }
  add("output", inference.outputs);
  table.print();

  constexpr size_t kMostNamed = 8;
  std::vector<std::string> open = inference.undetermined;
  if (!with_values && open.size() > kMostNamed) {
    open.resize(kMostNamed);
    open.push_back(fmt::format("and {} more", inference.undetermined.size() - kMostNamed));
  }
  if (open.empty()) {
    fmt::print("\ninference is complete\n");
  } else {
    fmt::print("\ninference is partial; undetermined: {}\n", printable(joined(open)));
  }
}

class InferCommand : public Command {
 public:
  Options options() override {
    Options options = model_.options();
    options.push_back(shape_option(shapes_));
    options.push_back({"--all", &all_, "Show the inner values too"});
    return options;
  }

  void run(const Settings& settings) override {
    const Model model = model_.read(settings.open_runtime());
    const Inference inference = model.graph.infer(model.given_shapes(shapes_));
    if (settings.json) {
      print_inference_as_json(inference);
    } else {
      print_inference(inference, all_);
    }
  }

 private:
  ModelOptions model_;
  std::vector<std::string> shapes_;
  bool all_ = false;
};

const CommandRegistration<InferCommand> kInfer(
    "infer", {.summary = "Work out a model's dtypes and shapes, without running it",
              .examples = {"opctl infer encoder.onnx",
                           "opctl infer encoder.onnx --shape input_ids=N,128 --all",
                           "opctl infer resnet.onnx --shape 0x3x224x224 --json"}});

}  // namespace
}  // namespace tenon::opctl
