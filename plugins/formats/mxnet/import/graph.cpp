#include "import/graph.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "arrays.hpp"
#include "import/importer.hpp"

namespace tenon::mxnet {
namespace {

const Catalog& catalog() {
  static const Catalog all = [] {
    Catalog made;
    add_arithmetic_importers(made);
    add_layer_importers(made);
    add_layout_importers(made);
    add_reduction_importers(made);
    add_window_importers(made);
    return made;
  }();
  return all;
}

/// The inputs that matter at inference.
std::span<const Entry> data_inputs(const SymbolNode& node) {
  const Importer* importer = catalog().find(node.op);
  const size_t most = importer != nullptr && importer->takes_label ? 1 : node.inputs.size();
  return std::span(node.inputs).first(std::min(most, node.inputs.size()));
}

/// A variable's type as its hints give it. Each size has a name, so that a user may give another.
Port port_of_variable(const Symbol& symbol, const SymbolNode& variable) {
  Settings hints(variable);
  const int64_t code = hints.integer("__dtype__", 0);
  Port port{.name = variable.name, .dtype = dtype_of_code(code == -1 ? 0 : code)};

  const Settings::Tuple sizes = hints.tuple("__shape__");
  if (hints.has("__shape__") && (symbol.has_numpy_shapes || !sizes.empty())) {
    port.shape.emplace();
    for (const int64_t size : sizes) {
      port.shape->push_back(size < (symbol.has_numpy_shapes ? 0 : 1) ? Dim::unknown() : Dim(size));
      port.size_names.push_back(to_text(port.name, "[", port.size_names.size(), "]"));
    }
  }
  return port;
}

/// MXNet names a layer's arrays so. Nothing else tells them from the data.
bool is_named_as_weight(std::string_view name) {
  constexpr std::array kEndings = {"weight", "bias", "gamma",     "beta",
                                   "_mean",  "_var", "parameters"};
  return std::ranges::any_of(kEndings, [name](const char* end) { return name.ends_with(end); });
}

std::vector<StoredArray> list_parameters(const ReadContext& ctx, Stream file) {
  try {
    return list_arrays(ctx, file);
  } catch (const Failure& failure) {
    throw Failure(failure.status(),
                  to_text("its parameters '", file.name(), "': ", failure.what()));
  }
}

class GraphImport {
 public:
  explicit GraphImport(ReadContext& ctx)
      : ctx_(ctx), symbol_(parse_symbol(ctx.source().read(0, ctx.source().length()))) {
    if (const std::optional<Stream> file = ctx.parameters()) {
      for (StoredArray& array : list_parameters(ctx, *file)) {
        const bool has_prefix = array.name.starts_with("arg:") || array.name.starts_with("aux:");
        arrays_[array.name.substr(has_prefix ? 4 : 0)] = std::move(array.load);
      }
    }
  }

  void run() {
    const std::vector<Entry> heads = inference_heads();
    const std::vector<bool> needed = needed_by(heads);
    check_supported(needed);

    results_.resize(symbol_.nodes.size());
    for (size_t index = 0; index < symbol_.nodes.size(); ++index) {
      if (needed[index]) {
        results_[index] = import_node(symbol_.nodes[index]);
      }
    }
    require(arrays_.empty() || has_loaded_an_array_, "'",
            ctx_.parameters() ? ctx_.parameters()->name() : "",
            "' holds none of the graph's variables. If its arrays are named by Gluon's attribute "
            "paths, export the model from MXNet");
    warn_of_missing_weights();

    std::set<std::string> names;
    for (const Entry& head : heads) {
      std::string name = output_name(head);
      while (!names.insert(name).second) {
        name += to_text("_", names.size());
      }
      ctx_.add_output({.name = name}, value_of(head));
    }
  }

 private:
  /// The heads that need no label, unless all of them do.
  [[nodiscard]] std::vector<Entry> inference_heads() const {
    std::vector<bool> needs_label;
    for (const SymbolNode& node : symbol_.nodes) {
      const bool is_label = node.name.ends_with("label") && !arrays_.contains(node.name);
      needs_label.push_back(node.is_variable()
                                ? is_label
                                : std::ranges::any_of(data_inputs(node), [&](const Entry& input) {
                                    return bool{needs_label[input.node]};
                                  }));
    }

    std::vector<Entry> heads = symbol_.heads;
    if (std::erase_if(heads, [&](const Entry& head) { return bool{needs_label[head.node]}; }) > 0 &&
        !heads.empty()) {
      ctx_.log(LogLevel::warning, to_text(symbol_.heads.size() - heads.size(),
                                          " of the model's heads need labels, and are left out"));
    }
    return heads.empty() ? symbol_.heads : heads;
  }

  [[nodiscard]] std::vector<bool> needed_by(const std::vector<Entry>& heads) const {
    std::vector<bool> needed(symbol_.nodes.size());
    for (const Entry& head : heads) {
      needed[head.node] = true;
    }
    for (size_t index = needed.size(); index-- > 0;) {
      for (const Entry& input : data_inputs(symbol_.nodes[index])) {
        needed[input.node] = needed[input.node] || needed[index];
      }
    }
    return needed;
  }

  void check_supported(const std::vector<bool>& needed) const {
    std::set<std::string> missing;
    for (size_t index = 0; index < needed.size(); ++index) {
      const SymbolNode& node = symbol_.nodes[index];
      if (needed[index] && !node.is_variable() && catalog().find(node.op) == nullptr) {
        missing.insert(node.op);
      }
    }

    std::string list;
    for (const std::string& op : missing) {
      list += (list.empty() ? "" : ", ") + op;
    }
    if (!missing.empty()) {
      unsupported("unsupported MXNet operator", missing.size() == 1 ? ": " : "s: ", list);
    }
  }

  void warn_of_missing_weights() const {
    std::vector<std::string> missing;
    for (const auto& [name, value] : variables_) {
      if (!arrays_.contains(name) && is_named_as_weight(name)) {
        missing.push_back(name);
      }
    }
    if (missing.empty()) {
      return;
    }

    const std::optional<Stream> file = ctx_.parameters();
    ctx_.log(
        LogLevel::warning,
        to_text(file ? to_text("'", file->name(), "' lacks some weights") : "no weights were given",
                ", so they are inputs: '", missing.front(), "'",
                missing.size() > 1 ? to_text(" and ", missing.size() - 1, " more") : "",
                ". Name the model's .params file with --params, or as read_graph's parameters"));
  }

  Value variable(const Port& port) {
    const auto [entry, is_new] = variables_.try_emplace(port.name);
    if (is_new) {
      const auto array = arrays_.find(port.name);
      has_loaded_an_array_ = has_loaded_an_array_ || array != arrays_.end();
      entry->second = array != arrays_.end() ? array->second(port.name) : ctx_.add_input(port);
    }
    return entry->second;
  }

  [[nodiscard]] Value value_of(const Entry& entry) const {
    const SymbolNode& node = symbol_.nodes[entry.node];
    require(entry.output < results_[entry.node].size(), "node '", node.name, "' (", node.op,
            ") has no output ", entry.output, " at inference");
    return results_[entry.node][entry.output];
  }

  [[nodiscard]] std::string output_name(const Entry& head) const {
    const SymbolNode& node = symbol_.nodes[head.node];
    if (node.is_variable()) {
      return node.name;
    }
    return node.name + "_output" + (results_[head.node].size() == 1 ? "" : to_text(head.output));
  }

  Values import_node(const SymbolNode& node) {
    try {
      if (node.is_variable()) {
        return {variable(port_of_variable(symbol_, node))};
      }

      Values inputs;
      for (const Entry& input : data_inputs(node)) {
        inputs.push_back(value_of(input));
      }
      ImportNode call(ctx_, symbol_, node, std::move(inputs), [this](const std::string& name) {
        return variable({.name = name, .dtype = DType::float32});
      });
      Values results = catalog().find(node.op)->import(call);
      call.check_all_read();
      return results;
    } catch (const Failure& failure) {
      throw Failure(failure.status(),
                    to_text(failure.status() == TENON_UNSUPPORTED ? "unsupported in " : "",
                            "node '", node.name, "' (", node.op, "): ", failure.what()));
    }
  }

  ReadContext& ctx_;
  Symbol symbol_;
  std::map<std::string, std::function<Value(const std::string&)>> arrays_;
  std::map<std::string, Value> variables_;
  std::vector<Values> results_;
  bool has_loaded_an_array_ = false;
};

}  // namespace

void import_graph(ReadContext& ctx) { GraphImport(ctx).run(); }

}  // namespace tenon::mxnet
