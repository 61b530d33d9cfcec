#include "npy/header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <set>

namespace tenon::numpy {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kVersionBytes = 2;
constexpr uint64_t kDataAlignment = 64;
constexpr uint64_t kMaxHeaderBytes = 1 << 20;

template <typename... Parts>
void require_tensor(bool condition, const Parts&... parts) {
  if (!condition) {
    throw NotATensor(TENON_INVALID_INPUT, to_text(parts...));
  }
}

/// NumPy's kind and size of a dtype. It lacks bfloat16, which ml_dtypes saves as two opaque bytes.
std::string type_code(DType dtype) {
  const char kind = dtype == DType::boolean     ? 'b'
                    : dtype == DType::bfloat16  ? 'V'
                    : kFloats.contains(dtype)   ? 'f'
                    : kUnsigned.contains(dtype) ? 'u'
                                                : 'i';
  return to_text(kind, element_bytes(dtype));
}

std::string_view describe_kind(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'O':
      return "Python objects";
    case 'S':
    case 'U':
      return "strings";
    case 'c':
      return "complex numbers";
    case 'm':
    case 'M':
      return "dates or durations";
    default:
      return "such elements";
  }
}

void set_dtype(Header& header, std::string_view description) {
  std::string_view code = description;
  if (code.find_first_of("<>|=") == 0) {
    header.big_endian = code.front() == '>';
    code.remove_prefix(1);
  }

  // MXNet writes bfloat16 as "b2".
  const auto* found = std::ranges::find(kDTypes, code == "b2" ? "V2" : code, type_code);
  require_tensor(found != kDTypes.end(), "a tensor cannot hold ", describe_kind(code), " (dtype '",
                 description, "')");
  header.dtype = *found;
}

/// Reads the few Python literals that a header is made of.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    rest_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) { check(accept(token), to_text("'", token, "'")); }

  void expect_end() {
    skip_spaces();
    check(rest_.empty(), "the end");
  }

  /// Calls `read_item` for each item of a dictionary or tuple.
  template <typename ReadItem>
  void items(std::string_view opening, std::string_view closing, const ReadItem& read_item) {
    expect(opening);
    while (!accept(closing)) {
      read_item();
      if (!accept(",")) {
        expect(closing);
        return;
      }
    }
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const size_t end = rest_.find(quote);
    check(quote != '\0' && end != std::string_view::npos, "a string");

    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    const bool value = accept("True");
    check(value || accept("False"), "True or False");
    return value;
  }

  int64_t size() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    check(error == std::errc() && value >= 0, "a size");

    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 marks its long integers.
    return value;
  }

 private:
  static void check(bool found, std::string_view wanted) {
    require(found, "the array's header is damaged: ", wanted, " was expected");
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  std::string_view rest_;
};

Header parse_dictionary(std::string_view text) {
  Header header;
  std::set<std::string_view> keys;
  LiteralReader reader(text);

  reader.items("{", "}", [&] {
    const std::string_view key = reader.string();
    require(keys.insert(key).second, "the array's header gives '", key, "' twice");
    reader.expect(":");

    if (key == "descr") {
      require_tensor(!reader.accept("["),
                     "a tensor cannot hold a structured array: save each field");
      set_dtype(header, reader.string());
    } else if (key == "fortran_order") {
      header.fortran_order = reader.boolean();
    } else if (key == "shape") {
      reader.items("(", ")", [&] { header.shape.push_back(reader.size()); });
    } else {
      fail("the array's header has the unknown key '", key, "'");
    }
  });
  reader.expect_end();

  for (const char* key : {"descr", "fortran_order", "shape"}) {
    require(keys.contains(key), "the array's header lacks '", key, "'");
  }
  return header;
}

}  // namespace

Header read_header(const ReadNext& read, uint64_t length) {
  uint64_t offset = 0;
  const auto next = [&](uint64_t bytes) {
    require(bytes <= length - offset, "the array is cut short in its header");
    std::string text(bytes, '\0');
    read(text.data(), bytes);
    offset += bytes;
    return text;
  };

  require_tensor(length >= kMagic.size() && next(kMagic.size()) == kMagic,
                 "not a NumPy array: it does not start with NumPy's signature");
  const int version = static_cast<unsigned char>(next(kVersionBytes).front());
  require(version >= 1 && version <= 3, "version ", version, " of NumPy's format is unknown");

  uint32_t text_bytes = 0;
  const std::string field = next(version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
  field.copy(reinterpret_cast<char*>(&text_bytes), field.size());
  require(text_bytes <= kMaxHeaderBytes, "the array's header exceeds the limit of ",
          kMaxHeaderBytes, " bytes");

  Header header = parse_dictionary(next(text_bytes));
  const Dim count = Shape(std::span(header.shape)).count();
  header.data_offset = offset;
  header.data_bytes = (count * element_bytes(header.dtype)).value();
  require(header.data_bytes <= length - offset, "the array is cut short: ", header.dtype, " ",
          tuple_text(header.shape), " needs ", header.data_bytes, " bytes, but ", length - offset,
          " are left");
  return header;
}

std::string header_of(const TensorView& tensor) {
  const char order = element_bytes(tensor.dtype()) == 1 ? '|' : '<';
  std::string text =
      to_text("{'descr': '", order, type_code(tensor.dtype()),
              "', 'fortran_order': False, 'shape': ", tuple_text(tensor.shape()), ", }");

  const uint64_t preamble_bytes = kMagic.size() + kVersionBytes + sizeof(uint16_t);
  text.append(kDataAlignment - 1 - ((preamble_bytes + text.size()) % kDataAlignment), ' ');
  text += '\n';

  const auto length = std::bit_cast<std::array<char, 2>>(static_cast<uint16_t>(text.size()));
  return to_text(kMagic, '\1', '\0', length[0], length[1], text);
}

}  // namespace tenon::numpy
