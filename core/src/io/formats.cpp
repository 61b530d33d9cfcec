#include "io/formats.hpp"

#include <algorithm>
#include <cctype>

#include "base/strings.hpp"
#include "device/runtime_state.hpp"
#include "io/export.hpp"
#include "io/import_builder.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

constexpr uint64_t kProbeBytes = 4096;

bool has_extension(std::string name, const std::vector<std::string>& extensions) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::any_of(extensions, [&](const auto& one) { return name.ends_with(one); });
}

/// Opens the plugin for a name's extension, and gives its format or null.
const Format* format_by_extension(RuntimeState& runtime, const std::string& name) {
  runtime.loader().open_deferred(
      [&name](const Manifest& manifest) { return has_extension(name, manifest.extensions); });
  for (const Format* format : runtime.registry().formats()) {
    if (has_extension(name, format->extensions)) {
      return format;
    }
  }
  return nullptr;
}

std::vector<const Format*> all_formats(RuntimeState& runtime) {
  runtime.loader().open_deferred(
      [](const Manifest& manifest) { return !manifest.formats.empty(); });
  return runtime.registry().formats();
}

bool has_signature(const Format& format, const std::string& head) {
  Context context(*format.plugin, format.functions.data);
  return format.functions.probe != nullptr &&
         context.succeeded(format.functions.probe(&context, head.data(), head.size()));
}

/// The extensions of the formats that have a function.
template <typename Function>
std::string extensions_with(RuntimeState& runtime, Function TenonFormatDef::* function) {
  std::vector<std::string> extensions;
  for (const Format* format : all_formats(runtime)) {
    if (format->functions.*function != nullptr) {
      extensions.insert(extensions.end(), format->extensions.begin(), format->extensions.end());
    }
  }
  return extensions.empty() ? "no loaded plugin offers one" : "there are " + join(extensions, ", ");
}

using Reader = decltype(TenonFormatDef::read_graph) TenonFormatDef::*;

/// The signature outranks the extension. Other formats are opened only where the two disagree.
const Format& format_to_read(RuntimeState& runtime, Stream& source, Reader reader) {
  const std::string_view content = reader == &TenonFormatDef::read_graph ? "a model" : "tensors";
  std::string head(std::min(source.length, kProbeBytes), '\0');
  source.read(0, head.data(), head.size());

  const Format* chosen = format_by_extension(runtime, source.name);
  if (chosen == nullptr || (chosen->functions.probe != nullptr && !has_signature(*chosen, head))) {
    const std::vector<const Format*> formats = all_formats(runtime);
    const auto signed_by = std::ranges::find_if(
        formats, [&head](const Format* format) { return has_signature(*format, head); });
    chosen = signed_by == formats.end() ? chosen : *signed_by;
  }

  if (head.empty()) {
    reject("the file is empty");
  }
  if (chosen == nullptr) {
    reject("it is in no known format for {}: {}", content, extensions_with(runtime, reader));
  }
  if (chosen->functions.*reader == nullptr) {
    reject("it is in the format '{}', from which {} cannot be read", chosen->name, content);
  }
  return *chosen;
}

/// An error with the name of its file.
Error error_in(const Stream& stream, const Error& error) {
  if (error.cause().starts_with("unsupported") || error.code() == ErrorCode::io) {
    return error;
  }
  return {error.code(), format("{}: {}", printable(stream.name), error.what()), error.op(),
          error.cause()};
}

template <typename Finish>
auto read_with(RuntimeState& runtime, Stream& source, Stream* parameters, Reader reader,
               const Cancellation& cancellation, const Finish& finish) {
  try {
    const Format& format = format_to_read(runtime, source, reader);
    std::vector<std::string> warnings;
    Context context(*format.plugin, format.functions.data, &cancellation);
    context.warnings = &warnings;
    ImportBuilder builder(context);
    TenonReadCall call{.struct_size = sizeof(TenonReadCall),
                       .reserved = 0,
                       .context = &context,
                       .builder = &builder,
                       .source = &source,
                       .parameters = parameters};
    context.require_success((format.functions.*reader)(&call));
    source.check_unchanged();
    if (parameters != nullptr) {
      parameters->check_unchanged();
    }
    return finish(builder);
  } catch (const Error& error) {
    source.check_unchanged();
    throw error_in(source, error);
  }
}

template <typename Writer>
const Format& format_to_write(RuntimeState& runtime, const std::filesystem::path& file,
                              Writer TenonFormatDef::* writer, std::string_view content) {
  const Format* format = format_by_extension(runtime, file.string());
  if (format == nullptr || format->functions.*writer == nullptr) {
    reject("{} has the extension of no format that {} can be written in: {}", quote(file.string()),
           content, extensions_with(runtime, writer));
  }
  return *format;
}

template <typename Write>
void write_with(const Format& format, const std::filesystem::path& file, const Write& write) {
  const std::unique_ptr<Stream> sink = create_file(file);
  Context context(*format.plugin, format.functions.data);
  try {
    context.require_success(write(context, *sink));
  } catch (const Error& error) {
    throw error_in(*sink, error);
  }
  sink->commit();
}

}  // namespace

Graph read_graph(RuntimeState& runtime, Stream& source, Stream* parameters,
                 const Cancellation& cancellation) {
  return read_with(runtime, source, parameters, &TenonFormatDef::read_graph, cancellation,
                   [](ImportBuilder& builder) { return builder.finish().handle(); });
}

NamedTensors read_tensors(RuntimeState& runtime, Stream& source) {
  NamedTensors tensors = read_with(runtime, source, nullptr, &TenonFormatDef::read_tensors, {},
                                   [](ImportBuilder& builder) { return builder.take_tensors(); });
  for (NamedTensors::LeftOut& member : Access::left_out(tensors)) {
    member.error = error_in(source, member.error);
  }
  return tensors;
}

void write_tensors(RuntimeState& runtime, const std::filesystem::path& file,
                   const NamedTensors& tensors) {
  const Format& format = format_to_write(runtime, file, &TenonFormatDef::write_tensors, "tensors");
  if (!tensors.left_out().empty()) {
    reject("writing these tensors would lose {}, which was left out when they were read",
           quote(tensors.left_out().front().name));
  }

  std::vector<Tensor> readable;
  std::vector<const char*> names;
  std::vector<const TenonTensor*> states;
  for (const auto& [name, tensor] : tensors) {
    names.push_back(name_to_write(name));
    states.push_back(&state_of(readable.emplace_back(on_host(real_state_of(tensor)))));
  }

  write_with(format, file, [&](Context& context, Stream& sink) {
    TenonWriteCall call{.struct_size = sizeof(TenonWriteCall),
                        .count = static_cast<int32_t>(names.size()),
                        .context = &context,
                        .sink = &sink,
                        .names = names.data(),
                        .tensors = states.data()};
    return format.functions.write_tensors(&call);
  });
}

void write_graph(const std::filesystem::path& file, const Graph& graph) {
  const TenonGraph& state = Access::state(graph);
  const Format& format =
      format_to_write(state.runtime(), file, &TenonFormatDef::write_graph, "a model");
  write_with(format, file, [&](Context& context, Stream& sink) {
    ExportCall call(format, context, sink, state);
    return format.functions.write_graph(&call);
  });
}

}  // namespace tenon::detail
