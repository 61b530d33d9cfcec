// ONNX's textual syntax.

#include <onnx/defs/parser.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tenon/format.hpp>

#include "reader/limits.hpp"
#include "reader/scope.hpp"

namespace tenon::onnx_format {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// The brackets that the innermost graph needs for itself.
constexpr int kOwnBrackets = 4;

/// libonnx's parser recurses on brackets, with no limit of its own.
void check_brackets(std::string_view text) {
  int depth = 0;
  for (size_t index = 0; index < text.size(); ++index) {
    const char next = text[index];
    if (next == '#') {
      index = std::min(text.find('\n', index), text.size());
    } else if (next == '"') {
      do {
        index += text[index] == '\\' ? 2 : 1;
      } while (index < text.size() && text[index] != '"');
    } else if (next == '(' || next == '{') {
      check_nesting(++depth - kOwnBrackets);
    } else if (next == ')' || next == '}') {
      --depth;
    }
  }
}

/// libonnx writes the place, the line and then the cause, each on a line of its own.
[[noreturn]] void fail_to_parse(onnx::OnnxParser& parser, std::string_view message) {
  const std::string_view cause = message.substr(message.rfind('\n') + 1);
  fail("not valid ONNX text ", parser.GetCurrentPos(), ": ", cause);
}

onnx::ModelProto parse_text(std::string text) {
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"),
          "the text is in UTF-16: save it as UTF-8");
  require(text.find('\0') == std::string::npos, "not ONNX text: the file is binary");
  if (text.starts_with(kByteOrderMark)) {
    text.erase(0, kByteOrderMark.size());
  }
  if (text.find('\n') == std::string::npos) {
    std::ranges::replace(text, '\r', '\n');
  }
  check_brackets(text);

  onnx::OnnxParser parser(text.c_str());
  require(!parser.EndOfInput(), "not ONNX text: the file is empty");

  onnx::ModelProto model;
  try {
    const onnx::Common::Status status = parser.Parse(model);
    if (!status.IsOK()) {
      fail_to_parse(parser, status.ErrorMessage());
    }
  } catch (const std::logic_error&) {
    // It lets the exceptions of std::stoll and std::stof through.
    fail_to_parse(parser, "a number is malformed or out of range");
  }
  return model;
}

/// A model's text starts with `<ir_version: ...`, perhaps after comments.
bool is_text_model(std::string_view head) {
  head.remove_prefix(head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  const std::string text(head);
  onnx::ParserBase parser(text);
  return parser.Matches('<') && head.find("ir_version") != std::string_view::npos;
}

void read_text_model(ReadContext& ctx) {
  import_model(ctx, parse_text(ctx.source().read(0, ctx.source().length())), {});
}

}  // namespace

TENON_REGISTER(plugin) {
  add_format(plugin, {.name = "onnx_text",
                      .extensions = ".onnxtxt",
                      .probe = is_text_model,
                      .read_graph = read_text_model});
}

}  // namespace tenon::onnx_format
