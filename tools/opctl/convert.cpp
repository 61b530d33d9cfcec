#include "opctl/model.hpp"
#include "opctl/progress.hpp"

namespace tenon::opctl {
namespace {

class ConvertCommand : public Command {
 public:
  Options options() override {
    Options options = model_.options();
    options.push_back({.name = "OUT",
                       .target = &output_,
                       .help = "The file to write, in the format of its extension, such as .onnx",
                       .required = true});
    options.push_back(shape_option(shapes_));
    return options;
  }

  void run(const Settings& settings) override {
    const Runtime runtime = settings.open_runtime();
    const Model model = model_.read(runtime, /*maps=*/false);
    const Progress progress("writing " + output_);
    runtime.write_graph(output_, model.graph.narrow(model.given_shapes(shapes_)));
  }

 private:
  ModelOptions model_;
  std::string output_;
  std::vector<std::string> shapes_;
};

const CommandRegistration<ConvertCommand> kConvert(
    "convert", {.summary = "Write a model in another format",
                .examples = {"opctl convert face-symbol.json face.onnx",
                             "opctl convert lstm-symbol.json lstm.onnx --shape data=35,batch"},
                .reports = false});

}  // namespace
}  // namespace tenon::opctl
