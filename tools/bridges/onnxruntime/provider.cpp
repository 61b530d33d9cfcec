#include "provider.hpp"

#include <malloc.h>

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "excerpt.hpp"
#include "graph_kernel.hpp"
#include "partitions.hpp"

namespace tenon::ort {
namespace {

/// Which input of the node that stands for a graph each of the graph's inputs is.
std::vector<size_t> input_places(const Graph& graph, const Ort::ConstNode& node) {
  std::unordered_map<std::string, size_t> by_name;
  const std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
  for (size_t place = 0; place < inputs.size(); ++place) {
    by_name.emplace(inputs[place].GetName(), place);
  }

  std::vector<size_t> places;
  for (const ValueType& input : graph.inputs()) {
    const auto found = by_name.find(input.name);
    if (found == by_name.end()) {
      throw Error(ErrorCode::unsupported,
                  "ONNX Runtime does not give Tenon the value '" + input.name + "'");
    }
    places.push_back(found->second);
  }
  return places;
}

/// A claimed part of a model.
struct CompiledPart : OrtNodeComputeInfo {
  CompiledPart(const Graph& graph, const Ort::ConstNode& node)
      : OrtNodeComputeInfo{}, kernel(graph, input_places(graph, node)) {
    ort_version_supported = ORT_API_VERSION;
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
      // ONNX Runtime has freed its weights by now, but the C library would keep their pages.
      malloc_trim(0);
      *state = &static_cast<CompiledPart*>(self)->kernel;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo*, void* state, OrtKernelContext* context) {
      return guarded([&] { static_cast<GraphKernel*>(state)->run(context); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  }

  GraphKernel kernel;
};

}  // namespace

Provider::Provider(const Runtime& runtime, const OrtLogger* logger)
    : OrtEp{}, runtime_(runtime), logger_(logger) {
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** nodes, size_t count,
               OrtNodeComputeInfo** results, OrtNode**) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->compile(graphs, nodes, {results, count}); });
  };
  ReleaseNodeComputeInfos = [](OrtEp* self, OrtNodeComputeInfo** parts, size_t count) noexcept {
    for (OrtNodeComputeInfo* part : std::span(parts, count)) {
      delete static_cast<CompiledPart*>(part);
    }
    const Ort::Status ignored(guarded([&] { static_cast<Provider*>(self)->runtime_.trim(); }));
  };
}

/// Tenon has its own copy of a part's weights, so ONNX Runtime may free its.
void Provider::claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) const {
  const auto log = [this](const std::string& message) {
    ORT_CXX_LOG_NOEXCEPT(logger_, ORT_LOGGING_LEVEL_INFO, message.c_str());
  };
  const OrtNodeFusionOptions options{.ort_version_supported = ORT_API_VERSION,
                                     .drop_constant_initializers = true};
  for (const Nodes& partition : find_partitions(runtime_, graph, log)) {
    std::vector<const OrtNode*> nodes(partition.begin(), partition.end());
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                        nodes.size(), &options));
  }
}

void Provider::compile(const OrtGraph** graphs, const OrtNode** nodes,
                       std::span<OrtNodeComputeInfo*> results) const {
  std::vector<std::unique_ptr<CompiledPart>> parts;
  for (size_t index = 0; index < results.size(); ++index) {
    const Ort::ConstGraph graph(graphs[index]);
    const Ort::ConstNode node(nodes[index]);
    parts.push_back(std::make_unique<CompiledPart>(
        import_excerpt(runtime_, graph, graph.GetNodes(), node.GetOutputs()), node));
  }
  std::ranges::transform(parts, results.begin(), [](auto& part) { return part.release(); });

  // The imports that were only tried have left their memory in the cache.
  runtime_.trim();
}

}  // namespace tenon::ort
