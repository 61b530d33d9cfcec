#include "header.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

namespace tenon::safetensors {
namespace {

using namespace sdk;
using Json = nlohmann::json;
using Spelling = std::pair<DType, std::string_view>;

constexpr std::string_view kMetadata = "__metadata__";

constexpr std::array<Spelling, kDTypes.size()> kSpellings = {{
    {DType::boolean, "BOOL"},
    {DType::int8, "I8"},
    {DType::int16, "I16"},
    {DType::int32, "I32"},
    {DType::int64, "I64"},
    {DType::uint8, "U8"},
    {DType::uint16, "U16"},
    {DType::uint32, "U32"},
    {DType::uint64, "U64"},
    {DType::float16, "F16"},
    {DType::bfloat16, "BF16"},
    {DType::float32, "F32"},
    {DType::float64, "F64"},
}};

const std::string& dtype_word(const Json& fields, const std::string& label) {
  const auto field = fields.find("dtype");
  require(field != fields.end() && field->is_string(), label, " has no dtype");
  return field->get_ref<const std::string&>();
}

Extents parse_counts(const Json& fields, const char* key, const std::string& label) {
  const auto field = fields.find(key);
  require(field != fields.end() && field->is_array(), label, " has no list '", key, "'");
  require(std::cmp_less_equal(field->size(), kMaxRank), "'", key, "' of ", label,
          " exceeds the limit of ", kMaxRank, " numbers");

  Extents counts;
  for (const Json& number : *field) {
    require(number.is_number_unsigned() && std::in_range<int64_t>(number.get<uint64_t>()), "'", key,
            "' of ", label, " must hold whole numbers from 0");
    counts.push_back(number.get<int64_t>());
  }
  return counts;
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const std::string label = "tensor " + in_quotes(name);
  require(!name.empty() && name.find('\0') == std::string::npos, label, " needs a proper name");
  const std::string& word = dtype_word(fields, label);
  const auto* spelling = std::ranges::find(kSpellings, word, &Spelling::second);
  const bool is_foreign = spelling == kSpellings.end();

  // Only its offsets let a reader step over a tensor of another dtype.
  if (is_foreign && !fields.contains("data_offsets")) {
    unsupported("unsupported dtype ", in_quotes(word), " of ", label);
  }

  const Extents offsets = parse_counts(fields, "data_offsets", label);
  require(offsets.size() == 2 && offsets[0] <= offsets[1], label, " needs two rising offsets");
  const auto begin = static_cast<uint64_t>(offsets[0]);
  const auto end = static_cast<uint64_t>(offsets[1]);
  if (is_foreign) {
    return {name, DType::unknown, {}, begin, end, in_quotes(word)};
  }

  const DType dtype = spelling->first;
  const Extents shape = parse_counts(fields, "shape", label);
  int64_t bytes = std::ranges::count(shape, 0) > 0 ? 0 : element_bytes(dtype);
  for (const int64_t size : shape) {
    require(!__builtin_mul_overflow(bytes, size, &bytes), label, " is too large to count");
  }
  require(bytes == offsets[1] - offsets[0], label, " is ", dtype, " ", tuple_text(shape),
          ", which takes ", bytes, " bytes, but is given ", offsets[1] - offsets[0]);
  return {name, dtype, shape, begin, end};
}

}  // namespace

std::string in_quotes(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<Entry> parse_header(std::string_view text, uint64_t data_bytes) {
  const Json header = Json::parse(text, nullptr, false);
  require(header.is_object(), "its header is not a JSON object");

  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.get_ref<const Json::object_t&>()) {
    if (name != kMetadata) {
      entries.push_back(parse_entry(name, fields));
    }
  }
  std::ranges::stable_sort(entries, {},
                           [](const Entry& entry) { return std::tuple(entry.begin, entry.end); });

  uint64_t covered = 0;
  for (const Entry& entry : entries) {
    require(entry.begin == covered, "tensor ", in_quotes(entry.name), " starts at offset ",
            entry.begin, ", but those before it end at ", covered);
    covered = entry.end;
  }
  require(covered <= data_bytes, "the file is cut short: its tensors take ", covered,
          " bytes, but only ", data_bytes, " follow the header");
  require(covered == data_bytes, "the file has ", data_bytes - covered,
          " bytes after its last tensor");
  return entries;
}

std::string format_header(const std::vector<Entry>& entries) {
  Json header = Json::object();
  for (const Entry& entry : entries) {
    require(!entry.name.empty() && entry.name != kMetadata, "a tensor cannot be named ",
            in_quotes(entry.name));
    Json& fields = header[entry.name];
    fields["dtype"] = std::ranges::find(kSpellings, entry.dtype, &Spelling::first)->second;
    fields["shape"] = std::vector(entry.shape.begin(), entry.shape.end());
    fields["data_offsets"] = std::vector{entry.begin, entry.end};
  }

  try {
    std::string text = header.dump();
    text.resize((text.size() + 7) / 8 * 8, ' ');
    return text;
  } catch (const Json::type_error&) {
    fail("the name of a tensor is not UTF-8");
  }
}

}  // namespace tenon::safetensors
