/// What a plugin needs to supply a file format.
#pragma once

#include <tenon/abi.h>
#include <tenon/reader_interface.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tenon/plugin.hpp>  // IWYU pragma: export
#include <vector>

namespace tenon::sdk {

/// Bytes that the host reads or writes for a format: a file or a piece of memory.
class Stream {
 public:
  Stream(TenonContext* context, TenonStream* stream) : context_(context), stream_(stream) {}

  /// For messages. It ends in the extension, if there is one.
  [[nodiscard]] std::string_view name() const { return stream_->name; }
  [[nodiscard]] uint64_t length() const { return stream_->length; }

  /// Reads exactly `bytes`, or ends the callback with an error.
  void read(uint64_t offset, void* buffer, uint64_t bytes) const {
    detail::check(detail::host->read_stream(context_, stream_, offset, buffer, bytes));
  }

  /// Reads exactly `bytes`, which are checked against the length before memory is taken for them.
  [[nodiscard]] std::string read(uint64_t offset, uint64_t bytes) const {
    require(offset <= length() && bytes <= length() - offset, "the file is cut short: it has ",
            length(), " bytes, and ", bytes, " are needed at offset ", offset);
    std::string text(bytes, '\0');
    read(offset, text.data(), bytes);
    return text;
  }

  /// Writes at an offset that is not beyond the length.
  void write(uint64_t offset, const void* buffer, uint64_t bytes) const {
    detail::check(detail::host->write_stream(context_, stream_, offset, buffer, bytes));
  }

  void append(const void* buffer, uint64_t bytes) const { write(length(), buffer, bytes); }

  [[nodiscard]] TenonStream* raw() const { return stream_; }

 private:
  TenonContext* context_;
  TenonStream* stream_;
};

/// A value as its file declares it. A named size may vary: its number is only the usual one.
struct Port {
  std::string name;
  DType dtype = DType::unknown;
  PartialShape shape = std::nullopt;         ///< Numbers, or `Dim::unknown()`.
  std::vector<std::string> size_names = {};  ///< Per axis, the size's name or ""; or none.
};

/// The failure of a member of a file that is sound, but that no tensor can hold.
class NotATensor : public Failure {
 public:
  using Failure::Failure;
};

/// Builds the graph that a file holds. Values know their dtypes, but only constants their shapes.
class ImportBuilder : public Builder {
 public:
  using Builder::Builder;

  Value add_input(const Port& port) const {
    TenonValue value = 0;
    detail::check(detail::host->add_input(raw_builder(), RawPort(port).get(), &value));
    return {raw_builder(), value};
  }

  /// An input that a caller may give by name, and that is otherwise the constant `fallback`.
  Value add_optional_input(const Port& port, Value fallback) const {
    TenonValue value = 0;
    detail::check(detail::host_since(1).add_optional_input(raw_builder(), RawPort(port).get(),
                                                           fallback.raw(), &value));
    return {raw_builder(), value};
  }

  /// The port's shape is a hint, but its dtype, if known, must be right.
  void add_output(const Port& port, Value value) const {
    detail::check(detail::host->add_output(raw_builder(), RawPort(port).get(), value.raw()));
  }

  struct BlankConstant {
    Value value;
    std::byte* data;
  };

  /// A constant of the port's type, whose dense data the reader fills before it uses the value.
  [[nodiscard]] BlankConstant blank_constant(const Port& port) const {
    TenonValue value = 0;
    void* data = nullptr;
    detail::check(
        detail::host->add_blank_constant(raw_builder(), RawPort(port).get(), &data, &value));
    return {.value = Value(raw_builder(), value), .data = static_cast<std::byte*>(data)};
  }

  /// A constant whose dense, little-endian elements lie in a stream. The host checks that they do.
  [[nodiscard]] Value stored_constant(const Port& port, Stream stream, uint64_t offset) const {
    TenonValue value = 0;
    detail::check(detail::host->add_stored_constant(raw_builder(), RawPort(port).get(),
                                                    stream.raw(), offset, &value));
    return {raw_builder(), value};
  }

  /// Starts a graph for an attribute. It shares no values with this one.
  [[nodiscard]] ImportBuilder begin_graph() const {
    TenonBuilder* child = nullptr;
    detail::check(detail::host->begin_graph(raw_builder(), &child));
    return ImportBuilder(child);
  }

  /// Ends a graph that `begin_graph` started.
  [[nodiscard]] Subgraph end_graph() const {
    const TenonGraph* graph = nullptr;
    detail::check(detail::host->end_graph(raw_builder(), &graph));
    return Subgraph(graph);
  }

 private:
  class RawPort {
   public:
    explicit RawPort(const Port& port) {
      const size_t end = port.name.find('\0');
      require(end == std::string::npos, "a name has a NUL after '",
              std::string_view(port.name).substr(0, end), "'");

      raw_.struct_size = sizeof(TenonPort);
      raw_.name = port.name.c_str();
      raw_.dtype = static_cast<TenonDType>(port.dtype);
      raw_.rank = TENON_RANK_UNKNOWN;
      if (!port.shape) {
        return;
      }

      for (const std::string& name : port.size_names) {
        names_.push_back(name.empty() ? nullptr : name.c_str());
      }
      names_.resize(port.shape->rank(), nullptr);
      raw_.rank = static_cast<int32_t>(port.shape->rank());
      raw_.shape = reinterpret_cast<const TenonDim*>(port.shape->data());
      raw_.size_names = names_.data();
    }

    [[nodiscard]] const TenonPort* get() const { return &raw_; }

   private:
    TenonPort raw_{};
    AxisVector<const char*> names_;
  };
};

/// What a reader works with. A file of tensors is read as a graph whose outputs are constants.
class ReadContext : public Context, public ImportBuilder {
 public:
  explicit ReadContext(TenonReadCall& call)
      : Context(call.context), ImportBuilder(call.builder), call_(&call) {}

  [[nodiscard]] Stream source() const { return {raw_context(), call_->source}; }

  /// A second file that the user named.
  [[nodiscard]] std::optional<Stream> parameters() const {
    if (call_->parameters == nullptr) {
      return std::nullopt;
    }
    return Stream(raw_context(), call_->parameters);
  }

  /// Opens a file in or below the source's folder. Any other path is an error.
  [[nodiscard]] Stream open_sibling(const std::string& relative_path) const {
    require(relative_path.find('\0') == std::string::npos, "it refers to a path that holds a NUL");
    TenonStream* stream = nullptr;
    detail::check(detail::host->open_sibling(call_, relative_path.c_str(), &stream));
    return {raw_context(), stream};
  }

  /// Passes over a member of a file of tensors, so that only who asks for it gets the failure.
  void leave_out(const std::string& name, const NotATensor& failure) const {
    const auto* reader = static_cast<const TenonReaderInterface*>(
        detail::host->find_interface(raw_context(), TENON_READER_INTERFACE));
    if (reader == nullptr) {
      throw NotATensor(failure);
    }
    detail::check(reader->leave_out(call_, name.c_str(), failure.status(), failure.what()));
  }

 private:
  TenonReadCall* call_;
};

/// What a writer of tensors works with. They are dense and in host memory.
class WriteContext : public Context {
 public:
  explicit WriteContext(TenonWriteCall& call) : Context(call.context), call_(&call) {}

  [[nodiscard]] Stream sink() const { return {raw_context(), call_->sink}; }
  [[nodiscard]] int count() const { return call_->count; }
  [[nodiscard]] std::string_view name(int index) const { return call_->names[index]; }
  [[nodiscard]] TensorView tensor(int index) const { return TensorView(*call_->tensors[index]); }

 private:
  TenonWriteCall* call_;
};

/// A graph as a writer sees it. Each node follows those that make its inputs, and has inputs that
/// need no conversion. A value that no node makes is an input or a constant.
struct GraphView {
  /// An input or output, with all that inference has found of it.
  struct Terminal {
    Port port;
    Value value;
  };

  std::vector<Terminal> inputs;
  std::vector<Terminal> outputs;
  std::vector<Node> nodes;

  /// Of each node.
  std::vector<std::string> names;
};

/// What a writer of a graph works with.
class WriteGraphContext : public Context {
 public:
  explicit WriteGraphContext(TenonWriteGraphCall& call) : Context(call.context), call_(&call) {}

  [[nodiscard]] Stream sink() const { return {raw_context(), call_->sink}; }
  [[nodiscard]] Subgraph graph() const { return Subgraph(call_->graph); }

  /// Shows the call's graph, or that of an attribute. Its nodes last until the writer returns.
  [[nodiscard]] GraphView show(Subgraph graph) const {
    const TenonGraphView* raw = nullptr;
    detail::check(detail::host->show_graph(call_, graph.raw(), &raw));

    GraphView view;
    for (int index = 0; index < raw->input_count; ++index) {
      view.inputs.push_back(
          {port_of(*raw->inputs[index]), {raw->builder, raw->input_values[index]}});
    }
    for (int index = 0; index < raw->output_count; ++index) {
      view.outputs.push_back(
          {port_of(*raw->outputs[index]), {raw->builder, raw->output_values[index]}});
    }
    for (int index = 0; index < raw->node_count; ++index) {
      view.nodes.emplace_back(raw->builder, *raw->nodes[index]);
      view.names.emplace_back(raw->nodes[index]->name);
    }
    return view;
  }

 private:
  static Port port_of(const TenonPort& raw) {
    Port port{.name = raw.name, .dtype = static_cast<DType>(raw.dtype)};
    if (raw.rank != TENON_RANK_UNKNOWN) {
      port.shape = Shape(std::span(raw.shape, static_cast<size_t>(raw.rank)));
    }
    for (int axis = 0; axis < raw.rank; ++axis) {
      port.size_names.emplace_back(raw.size_names[axis] == nullptr ? "" : raw.size_names[axis]);
    }
    return port;
  }

  TenonWriteGraphCall* call_;
};

/// A file format. Each function is optional.
struct Format {
  const char* name = nullptr;
  const char* extensions = "";                     ///< Separated by spaces: ".npy .npz".
  bool (*probe)(std::string_view head) = nullptr;  ///< Whether the first bytes are its signature.
  void (*read_graph)(ReadContext&) = nullptr;
  void (*read_tensors)(ReadContext&) = nullptr;
  void (*write_tensors)(WriteContext&) = nullptr;
  void (*write_graph)(WriteGraphContext&) = nullptr;

  /// Whether `write_graph` takes an operator as it is, rather than its decomposition.
  bool (*writes_operator)(std::string_view op) = nullptr;
};

namespace detail {

/// Runs a callback whose "no" is a decline.
template <typename Question>
TenonStatus ask(TenonContext* context, const Question& question) noexcept {
  bool answer = false;
  const TenonStatus status = guarded(context, [&] { answer = question(); });
  return status == TENON_OK && !answer ? TenonStatus{TENON_DECLINED} : status;
}

}  // namespace detail

/// Adds a file format.
inline void add_format(Plugin& plugin, const Format& format) {
  static constexpr auto kOf = [](const TenonContext* context) -> const Format& {
    return *static_cast<const Format*>(context->data);
  };

  TenonFormatDef definition{};
  definition.struct_size = sizeof(TenonFormatDef);
  definition.name = format.name;
  definition.extensions = format.extensions;
  definition.data = &plugin.keep<Format>(format);

  if (format.probe != nullptr) {
    definition.probe = [](TenonContext* context, const void* head, uint64_t length) {
      return detail::ask(
          context, [&] { return kOf(context).probe({static_cast<const char*>(head), length}); });
    };
  }
  if (format.read_graph != nullptr) {
    definition.read_graph = [](TenonReadCall* call) {
      return detail::run_hook(call, kOf(call->context).read_graph);
    };
  }
  if (format.read_tensors != nullptr) {
    definition.read_tensors = [](TenonReadCall* call) {
      return detail::run_hook(call, kOf(call->context).read_tensors);
    };
  }
  if (format.write_tensors != nullptr) {
    definition.write_tensors = [](TenonWriteCall* call) {
      return detail::run_hook(call, kOf(call->context).write_tensors);
    };
  }
  if (format.write_graph != nullptr) {
    definition.write_graph = [](TenonWriteGraphCall* call) {
      return detail::run_hook(call, kOf(call->context).write_graph);
    };
  }
  if (format.writes_operator != nullptr) {
    definition.writes_operator = [](TenonContext* context, const char* op, int32_t /*version*/) {
      return detail::ask(context, [&] { return kOf(context).writes_operator(op); });
    };
  }
  detail::check(detail::host->add_format(plugin.context().raw_context(), &definition));
}

}  // namespace tenon::sdk
