// Reading a model, describing it, and compiling it.

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "base/access.hpp"
#include "base/stream.hpp"
#include "base/strings.hpp"
#include "c_api/handles.hpp"
#include "io/formats.hpp"

namespace tenon::detail {

/// Some ports of a graph in the form that C reads. It points into them.
class PortList {
 public:
  explicit PortList(const std::vector<ValueType>& types) {
    for (const ValueType& type : types) {
      pointers_.push_back(&ports_.emplace_back(type).raw);
    }
  }

  void give(const TenonPort* const** ports, int32_t* count) const {
    required(count, "count");
    *required(ports, "ports") = pointers_.data();
    *count = static_cast<int32_t>(pointers_.size());
  }

 private:
  struct Port {
    explicit Port(const ValueType& type) {
      for (const Size& size : type.shape.has_rank() ? type.shape.sizes() : std::vector<Size>()) {
        const bool is_named = !size.is_known() && size != "?";
        shape.push_back(size.is_known() ? size.value() : TENON_DIM_UNKNOWN);
        size_names.push_back(is_named ? texts.emplace_back(to_string(size)).c_str() : nullptr);
      }
      raw = {
          .struct_size = sizeof(TenonPort),
          .kind = TENON_KIND_TENSOR,
          .name = type.name.c_str(),
          .dtype = static_cast<TenonDType>(type.dtype),
          .rank = type.shape.has_rank() ? static_cast<int32_t>(shape.size()) : TENON_RANK_UNKNOWN,
          .shape = shape.data(),
          .size_names = size_names.data()};
    }

    std::vector<TenonDim> shape;
    std::deque<std::string> texts;
    std::vector<const char*> size_names;
    TenonPort raw = {};
  };

  std::deque<Port> ports_;
  std::vector<const TenonPort*> pointers_;
};

/// A graph, with its description in the form that C reads.
struct DescribedGraph {
  explicit DescribedGraph(Graph read)
      : graph(std::move(read)),
        inputs(graph.inputs()),
        optional_inputs(graph.optional_inputs()),
        outputs(graph.outputs()) {
    for (const std::string& warning : graph.warnings()) {
      warnings.push_back(warning.c_str());
    }
  }

  Graph graph;
  PortList inputs;
  PortList optional_inputs;
  PortList outputs;
  std::vector<const char*> warnings;
};

namespace {

CompileOptions compile_options_from(const Runtime& runtime, const TenonCompileOptions& given) {
  constexpr std::array kModes = {Mode::compiled, Mode::graph, Mode::eager};
  if (given.mode < 0 || given.mode >= std::ssize(kModes) || given.plan_cache_size < 0) {
    reject("the mode {} or the plan cache's size {} is out of range", given.mode,
           given.plan_cache_size);
  }

  CompileOptions options{.mode = kModes[given.mode], .device = device_named(runtime, given.device)};
  if (given.plan_cache_size > 0) {
    options.plan_cache_size = given.plan_cache_size;
  }
  for (const auto [input, output] : list_of(given.state, given.state_count, "state")) {
    options.state.push_back({.input = required(input, "the name of a state's input"),
                             .output = required(output, "the name of a state's output")});
  }
  return options;
}

std::span<const std::byte> bytes_from(const void* bytes, size_t count, const char* name) {
  return list_of(static_cast<const std::byte*>(bytes), static_cast<int64_t>(count), name);
}

}  // namespace
}  // namespace tenon::detail

struct TenonModel
    : tenon::detail::Holder<TenonModel, std::unique_ptr<const tenon::detail::DescribedGraph>> {
  static constexpr char kKind[] = "a model";

  explicit TenonModel(tenon::Graph graph)
      : Holder(std::make_unique<tenon::detail::DescribedGraph>(std::move(graph))) {}
};

TenonError* tenon_model_read_file(const TenonRuntime* runtime, const char* path,
                                  const TenonReadOptions* options, TenonModel** model) {
  using namespace tenon::detail;
  return give(model, "model", [&] {
    const TenonReadOptions given = read_options(options, "options");
    return held(runtime, "runtime")
        .read_graph(required(path, "path"), {.parameters = text_or_empty(given.parameters),
                                             .map_weights = given.maps_weights != 0,
                                             .cancellation = cancellation_from(given.limits)});
  });
}

TenonError* tenon_model_read_memory(const TenonRuntime* runtime, const char* name,
                                    const void* bytes, size_t byte_count, const void* parameters,
                                    size_t parameter_byte_count, const TenonRunOptions* options,
                                    TenonModel** model) {
  using namespace tenon::detail;
  return give(model, "model", [&] {
    RuntimeState& state = Access::state(held(runtime, "runtime"));
    const auto source = open_memory(bytes_from(bytes, byte_count, "bytes"), required(name, "name"));
    const auto weights = bytes_from(parameters, parameter_byte_count, "parameters");
    const auto second = weights.empty() ? nullptr : open_memory(weights, "parameters");
    return read_graph(state, *source, second.get(), cancellation_from(options));
  });
}

TenonError* tenon_model_inputs(const TenonModel* model, const TenonPort* const** ports,
                               int32_t* count) {
  using namespace tenon::detail;
  return guard([&] { held(model, "model")->inputs.give(ports, count); });
}

TenonError* tenon_model_optional_inputs(const TenonModel* model, const TenonPort* const** ports,
                                        int32_t* count) {
  using namespace tenon::detail;
  return guard([&] { held(model, "model")->optional_inputs.give(ports, count); });
}

TenonError* tenon_model_outputs(const TenonModel* model, const TenonPort* const** ports,
                                int32_t* count) {
  using namespace tenon::detail;
  return guard([&] { held(model, "model")->outputs.give(ports, count); });
}

TenonError* tenon_model_warnings(const TenonModel* model, const char* const** warnings,
                                 int32_t* count) {
  using namespace tenon::detail;
  return guard([&] {
    const std::vector<const char*>& all = held(model, "model")->warnings;
    required(count, "count");
    *required(warnings, "warnings") = all.data();
    *count = static_cast<int32_t>(all.size());
  });
}

TenonError* tenon_model_compile(const TenonModel* model, const TenonCompileOptions* options,
                                TenonFunction** function) {
  using namespace tenon::detail;
  return give(function, "function", [&] {
    const tenon::Graph& graph = held(model, "model")->graph;
    const tenon::Runtime runtime = graph.runtime();
    return runtime.compile(graph, compile_options_from(runtime, read_options(options, "options")));
  });
}
