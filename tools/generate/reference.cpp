#include "generate/reference.hpp"

#include <fmt/format.h>

#include <cctype>
#include <map>
#include <string_view>

#include "generate/schema_text.hpp"

namespace tenon::generate {
namespace {

constexpr std::string_view kPageStart =
    R"(<!-- Written by tenon-generate from the schemas. Do not edit. -->
# Operators

A signature lists the inputs, then after `;` the attributes, then after `->` the outputs. `x?` is optional, and
`x...` stands for several tensors. `opctl describe OP` shows the same, with the kernels that are installed.

| Plugin | Operators |
| --- | --- |
)";

std::string heading_of(const Schema& schema) {
  return schema.version == 1 ? schema.name
                             : fmt::format("{} (version {})", schema.name, schema.version);
}

/// The anchor that GitHub gives a heading.
std::string anchor_of(const std::string& heading) {
  std::string anchor;
  for (const unsigned char letter : heading) {
    if (std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == ' ') {
      anchor += letter == ' ' ? '-' : static_cast<char>(std::tolower(letter));
    }
  }
  return anchor;
}

std::string operator_section(const Schema& schema) {
  std::string text =
      fmt::format("\n### {}\n\n{}\n\n    {}\n", heading_of(schema), schema.doc, signature(schema));
  if (!schema.example_results.empty()) {
    text += fmt::format("    {}\n", example_text(schema));
  }

  std::string rows;
  for (const ParameterText& parameter : parameter_texts(schema)) {
    if (!parameter.type.empty() || !parameter.notes.empty()) {
      rows += fmt::format("| {} | `{}` | {} | {} |\n", parameter.role, parameter.name,
                          parameter.type, parameter.notes);
    }
  }
  if (!rows.empty()) {
    text += "\n| | Name | Type | Notes |\n| --- | --- | --- | --- |\n" + rows;
  }
  if (!traits(schema).empty()) {
    text += fmt::format("\nTraits: {}.\n", joined(traits(schema)));
  }
  return text;
}

}  // namespace

std::string reference_page(const std::vector<Schema>& schemas) {
  struct Part {
    std::vector<std::string> links;
    std::string sections;
  };

  std::map<std::string, Part> parts;
  for (const Schema& schema : schemas) {
    const std::string heading = heading_of(schema);
    Part& part = parts[schema.plugin];
    part.links.push_back(fmt::format("[{}](#{})", heading, anchor_of(heading)));
    part.sections += operator_section(schema);
  }

  std::string index;
  std::string body;
  for (const auto& [plugin, part] : parts) {
    index += fmt::format("| {} | {} |\n", plugin, joined(part.links));
    body += fmt::format("\n## Plugin {}\n{}", plugin, part.sections);
  }
  return fmt::format("{}{}{}", kPageStart, index, body);
}

}  // namespace tenon::generate
