#include "settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace tenon::mxnet {
namespace {

std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  // Python 2 ends a long integer with an L.
  text = trimmed(text, "+L");
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

int64_t parse_integer(std::string_view key, std::string_view text) {
  // The limit keeps sums and products of a few settings within 64 bits.
  constexpr double kLargest = 1e12;
  const std::optional<double> number = parse_whole<double>(text);
  require(number && *number == std::trunc(*number), "the setting '", key, "' needs integers, not '",
          text, "'");
  return static_cast<int64_t>(std::clamp(*number, -kLargest, kLargest));
}

bool is_annotation(std::string_view key) {
  constexpr std::array<std::string_view, 9> kEndings = {
      "__",           "ctx_group", "lr_mult",    "wd_mult",  "force_mirroring",
      "mirror_stage", "workspace", "cudnn_tune", "cudnn_off"};
  return std::ranges::any_of(kEndings, [key](auto ending) { return key.ends_with(ending); });
}

}  // namespace

std::optional<std::string_view> Settings::find(std::string_view key) {
  const auto found = node_.settings.find(key);
  if (found == node_.settings.end()) {
    return std::nullopt;
  }
  read_.insert(found->first);
  const std::string_view value = trimmed(found->second);
  return value == "None" ? std::nullopt : std::optional(value);
}

std::string_view Settings::text(std::string_view key, std::optional<std::string_view> fallback) {
  const std::optional<std::string_view> value = find(key);
  require(value || fallback, "the setting '", key, "' is missing");
  return value ? *value : *fallback;
}

int64_t Settings::integer(std::string_view key, std::optional<int64_t> fallback) {
  return has(key) || !fallback ? parse_integer(key, text(key)) : *fallback;
}

double Settings::real(std::string_view key, std::optional<double> fallback) {
  const std::optional<double> number =
      has(key) || !fallback ? parse_whole<double>(text(key)) : fallback;
  require(number.has_value(), "the setting '", key, "' needs a number, not '", text(key, ""), "'");
  return *number;
}

bool Settings::flag(std::string_view key, bool fallback) {
  const std::string_view value = text(key, fallback ? "1" : "0");
  const bool is_set = value == "True" || value == "true" || value == "1";
  require(is_set || value == "False" || value == "false" || value == "0", "the setting '", key,
          "' needs True or False, not '", value, "'");
  return is_set;
}

DType Settings::dtype(std::string_view key, DType fallback) {
  const std::string_view name = text(key, name_of(fallback));
  const auto* found = std::ranges::find(kDTypes, name, [](DType one) { return name_of(one); });
  require(found != kDTypes.end(), "the setting '", key, "' needs a dtype, not '", name, "'");
  return *found;
}

std::string_view Settings::choice(std::string_view key,
                                  std::initializer_list<std::string_view> choices) {
  const std::string_view value = text(key, *choices.begin());
  if (std::ranges::count(choices, value) == 0) {
    unsupported("the setting ", key, "=", value, ", which is none of ", tuple_text(choices));
  }
  return value;
}

std::vector<std::optional<int64_t>> Settings::tuple_with_gaps(std::string_view key) {
  std::vector<std::optional<int64_t>> items;
  for (std::string_view rest = trimmed(text(key, ""), " ()[]"); !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    const std::string_view item = trimmed(rest.substr(0, comma));
    items.push_back(item == "None" ? std::nullopt : std::optional(parse_integer(key, item)));
    rest = trimmed(rest.substr(std::min(comma + 1, rest.size())));
  }
  return items;
}

Settings::Tuple Settings::tuple(std::string_view key) {
  Tuple numbers;
  for (const std::optional<int64_t> item : tuple_with_gaps(key)) {
    require(item.has_value(), "the setting '", key, "' cannot hold None");
    numbers.push_back(*item);
  }
  return numbers;
}

void Settings::check_all_read() const {
  for (const auto& [key, value] : node_.settings) {
    if (!read_.contains(key) && !is_annotation(key) && value != "None") {
      unsupported("the setting ", key, "=", value);
    }
  }
}

}  // namespace tenon::mxnet
