#include <filesystem>
#include <span>
#include <string>
#include <tenon/ops.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

const Shape kWeightShape = {96, 256};

/// Saves `x @ weight`. The length of the output's name decides where in the file the weight lies.
void save_layer(const std::filesystem::path& file, const Tensor& weight, size_t name_length) {
  GraphBuilder builder(runtime());
  const Tensor x = builder.input("x", DType::float32, {"N", kWeightShape[0]});
  builder.output(std::string(name_length, 'y'), ops::matmul(x, weight));
  runtime().write_graph(file, builder.finish());
}

bool is_mapped(const std::filesystem::path& file) {
  return read_file("/proc/self/maps").find(file.string()) != std::string::npos;
}

TEST_EVERY_MODE(MappedWeights);

TEST_P(MappedWeights, GiveTheSameResultsAtAnyOffsetAndOutliveTheirFilesName) {
  const ScratchFolder folder;
  const Tensor weight = noise(kWeightShape, 1);
  int mapped_count = 0;

  constexpr size_t kNameLengths = 8;
  for (size_t length = 1; length <= kNameLengths; ++length) {
    const std::filesystem::path file = folder / ("layer" + std::to_string(length) + ".onnx");
    save_layer(file, weight, length);
    {
      const Function layer = runtime().compile(runtime().read_graph(file, {.map_weights = true}),
                                               {.mode = GetParam()});
      mapped_count += is_mapped(file) ? 1 : 0;
      save_layer(file, noise(kWeightShape, 2), length);

      for (const int64_t rows : {3, 1, 7}) {
        const Tensor x = noise({rows, kWeightShape[0]}, 3);
        EXPECT_THAT(layer({{"x", x}})[0], IsTensor(ops::matmul(x, weight), 1e-5));
      }
    }
    EXPECT_FALSE(is_mapped(file));
  }

  // A weight that is not aligned for its dtype is copied.
  EXPECT_GT(mapped_count, 0);
  EXPECT_LT(mapped_count, kNameLengths);
}

TEST(ReadGraph, ByDefaultNeedsItsFileNoLonger) {
  const ScratchFolder folder;
  const Tensor weight = noise(kWeightShape, 1);
  const Tensor x = noise({2, kWeightShape[0]}, 3);

  for (const size_t length : {1, 2, 3, 4}) {
    save_layer(folder / "layer.onnx", weight, length);
    const Graph graph = runtime().read_graph(folder / "layer.onnx");
    std::filesystem::resize_file(folder / "layer.onnx", 0);
    EXPECT_THAT(runtime().compile(graph)({{"x", x}})[0], IsTensor(ops::matmul(x, weight), 1e-5));
  }
}

TEST(ReadGraph, RefusesAFileThatIsWrittenToMeanwhile) {
  const ScratchFolder folder;
  save_layer(folder / "layer.onnx", noise(kWeightShape, 1), 1);
  const auto touch = [](const std::filesystem::path& file) {
    std::filesystem::last_write_time(file, {});
    return false;
  };

  const ReadOptions options{.map_weights = true, .may_map = touch};
  EXPECT_THAT([&] { return runtime().read_graph(folder / "layer.onnx", options); },
              Fails(ErrorCode::io, "changed meanwhile"));
}

TEST(ReadGraph, EndsWhenItIsCancelled) {
  const ScratchFolder folder;
  save_layer(folder / "layer.onnx", noise(kWeightShape, 1), 1);

  const ReadOptions options{.cancellation = {.deadline = std::chrono::steady_clock::now()}};
  EXPECT_THAT([&] { return runtime().read_graph(folder / "layer.onnx", options); },
              Fails(ErrorCode::cancelled, "deadline"));
}

TEST(ReadGraph, KeepsItsWarningsForAHostWithoutALog) {
  const std::string_view symbol = R"({"nodes": [
      {"op": "null", "name": "data", "inputs": []}, {"op": "null", "name": "fc_weight", "inputs": []},
      {"op": "FullyConnected", "name": "fc", "attrs": {"num_hidden": "2", "no_bias": "True"},
       "inputs": [[0, 0], [1, 0]]}], "heads": [[2, 0]]})";

  const Graph graph = Runtime().read_graph(std::as_bytes(std::span(symbol)), "model.json");
  EXPECT_THAT(graph.warnings(), testing::ElementsAre(testing::HasSubstr("no weights were given")));
  EXPECT_EQ(graph.select({graph.outputs()[0].name}).warnings(), graph.warnings());
}

/// The bytes of a number, as a little-endian file holds them.
template <typename Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

TEST(ReadGraph, TakesParametersFromMemoryToo) {
  const std::string symbol = R"({"heads": [[1, 0]], "nodes": [
      {"op": "null", "name": "w", "inputs": []},
      {"op": "negative", "name": "y", "inputs": [[0, 0]]}]})";

  // MXNet's oldest form: one float32 array (1,) on the CPU, and then its name.
  const std::string parameters =
      bytes_of<uint64_t>(0x112) + bytes_of<uint64_t>(0) + bytes_of<uint64_t>(1) +
      bytes_of<uint32_t>(1) + bytes_of<uint32_t>(1) + bytes_of(1) + bytes_of(0) + bytes_of(0) +
      bytes_of(2.5F) + bytes_of<uint64_t>(1) + bytes_of<uint64_t>(5) + "arg:w";

  const Graph graph = runtime().read_graph(std::as_bytes(std::span(symbol)), "model.json",
                                           std::as_bytes(std::span(parameters)));
  EXPECT_THAT(runtime().compile(graph)({})[0], IsTensor(floats({1}, {-2.5})));
}

}  // namespace
}  // namespace tenon::test
