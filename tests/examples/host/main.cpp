// A first host: it calls operators, compiles a graph of its own, and runs a model file.

#include <iostream>
#include <tenon/ops.hpp>
#include <tenon/tenon.hpp>

namespace ops = tenon::ops;

namespace {

void call_operators(const tenon::Runtime& runtime) {
  const tenon::Tensor pair = ops::stack({runtime.tensor(3.0F), runtime.tensor(4.0F)});
  const tenon::Tensor length = ops::sqrt(ops::sum(pair * pair));
  std::cout << pair.shape() << " has length " << length << '\n';
}

void compile_a_graph(const tenon::Runtime& runtime) {
  tenon::GraphBuilder builder(runtime);
  const tenon::Tensor x = builder.input("x", tenon::DType::float32, {"N"});
  builder.output("y", ops::relu((x * 2) + 1));

  const tenon::Function function = runtime.compile(builder.finish());
  std::cout << "y = " << function({{"x", runtime.tensor({-1.0F, 1.0F})}})["y"] << '\n';
}

void run_a_model(const tenon::Runtime& runtime, const char* file) {
  const tenon::Function model = runtime.compile(runtime.read_graph(file));
  const tenon::Tensor features = runtime.tensor({1.0F, 2.0F}, {1, 2});
  const tenon::NamedTensors outputs = model({{"features", features}});
  std::cout << "score = " << outputs["score"].item<float>() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const tenon::Runtime runtime;
  call_operators(runtime);
  compile_a_graph(runtime);
  if (argc > 1) {
    run_a_model(runtime, argv[1]);
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
