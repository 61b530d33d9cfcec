#include "symbol.hpp"

#include <nlohmann/json.hpp>
#include <tenon/sdk/failure.hpp>

namespace tenon::mxnet {
namespace {

using Json = nlohmann::json;
using sdk::require;

/// nlohmann's parser skips the mark of UTF-8 itself.
Json parse_json(const std::string& text) {
  const bool is_little_endian = text.starts_with("\xFF\xFE");
  if (!is_little_endian && !text.starts_with("\xFE\xFF")) {
    return Json::parse(text);
  }

  std::u16string units;
  for (size_t place = 2; place + 1 < text.size(); place += 2) {
    const auto first = static_cast<unsigned char>(text[place]);
    const auto second = static_cast<unsigned char>(text[place + 1]);
    units +=
        static_cast<char16_t>(is_little_endian ? (second * 256) + first : (first * 256) + second);
  }
  return Json::parse(units);
}

std::vector<Entry> entries_of(const Json& list, size_t node_count, const std::string& user) {
  require(list.is_array(), "the inputs of ", user, " are not a list");
  std::vector<Entry> entries;
  for (const Json& entry : list) {
    require(entry.at(0).is_number_unsigned() && entry.at(1).is_number_unsigned(), user,
            " has an input that is not a pair of indices");
    entries.push_back({.node = entry[0].get<size_t>(), .output = entry[1].get<size_t>()});
    require(entries.back().node < node_count, user, " uses node ", entries.back().node,
            ", which does not come before it");
  }
  return entries;
}

SymbolNode node_of(const Json& json, size_t index) {
  SymbolNode node;
  node.op = json.at("op").get<std::string>();
  node.name = json.at("name").get<std::string>();
  node.inputs = entries_of(json.at("inputs"), index, "node '" + node.name + "'");
  node.has_old_settings = json.contains("param");

  for (const char* section : {"attr", "attrs", "param"}) {
    const auto settings = json.find(section);
    if (settings == json.end()) {
      continue;
    }
    require(settings->is_object(), "the settings of node '", node.name, "' are not an object");
    for (const auto& [key, value] : settings->items()) {
      require(value.is_primitive(), "the setting '", key, "' of node '", node.name,
              "' is not text");
      node.settings[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return node;
}

/// A graph's attribute, such as ["int", 10501].
int64_t tagged_integer(const Json& graph, const char* name, int64_t fallback) {
  const bool exists = graph.contains("attrs") && graph["attrs"].contains(name);
  if (!exists) {
    return fallback;
  }
  const Json& number = graph["attrs"][name].at(1);
  require(number.is_number_integer(), "the graph's attribute '", name, "' is not an integer");
  return number.get<int64_t>();
}

}  // namespace

bool looks_like_symbol(std::string_view head) {
  const size_t first =
      head.find_first_not_of(std::string_view(" \t\r\n\xEF\xBB\xBF\xFF\xFE\0", 10));
  return first != std::string_view::npos && head[first] == '{';
}

Symbol parse_symbol(const std::string& text) {
  try {
    const Json graph = parse_json(text);
    require(graph.contains("nodes") && graph["nodes"].is_array() && graph.contains("heads"),
            "not an MXNet symbol: it lacks 'nodes' or 'heads'");

    Symbol symbol;
    for (const Json& node : graph["nodes"]) {
      symbol.nodes.push_back(node_of(node, symbol.nodes.size()));
    }
    symbol.heads = entries_of(graph["heads"], symbol.nodes.size(), "the list of heads");
    symbol.version = tagged_integer(graph, "mxnet_version", symbol.version);
    symbol.has_numpy_shapes = tagged_integer(graph, "is_np_shape", 0) != 0;
    return symbol;
  } catch (const Json::exception& exception) {
    // The library's message starts with a code in brackets.
    const std::string_view message = exception.what();
    sdk::fail("not an MXNet symbol: ", message.substr(message.find("] ") + 2));
  }
}

}  // namespace tenon::mxnet
