#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tenon/core/schema.hpp>
#include <vector>

#include "opctl/check/elements.hpp"  // IWYU pragma: export

namespace tenon::opctl::check {

/// How an operand lies in memory.
enum class Layout : uint8_t {
  dense,
  shifted,     ///< Dense, but aligned for one element only.
  spaced,      ///< With a gap after each element.
  padded,      ///< With a gap after each row.
  reversed,    ///< Every stride is negative.
  transposed,  ///< Column-major.
  repeated,    ///< The first axis has stride 0.
};

inline constexpr std::array<std::string_view, 7> kLayoutNames = {
    "dense", "shifted", "spaced", "padded", "reversed", "transposed", "repeated"};

/// A tensor that belongs to no runtime. The default one is absent.
struct Operand {
  DType dtype = DType::unknown;
  std::vector<int64_t> shape = {};

  /// In row-major order. They repeat if the shape has room for more.
  std::vector<Number> elements = {};

  Layout layout = Layout::dense;

  [[nodiscard]] static Operand scalar(DType dtype, Number number);
  [[nodiscard]] static Operand list(DType dtype, std::vector<Number> numbers);

  explicit operator bool() const { return dtype != DType::unknown; }

  [[nodiscard]] int64_t rank() const { return std::ssize(shape); }
  [[nodiscard]] int64_t count() const;
};

/// An attribute that a case gives. A number or list is an operand, and anything else is text.
struct Setting {
  std::string name;
  Operand numbers = {};
  std::string text = {};
};

/// The most elements of a case, unless it takes more to split a loop or to suit a kernel.
inline constexpr int64_t kMostUsualElements = int64_t{1} << 19U;

/// One call of an operator.
struct Case {
  /// In the schema's order, with one for every slot but a variadic one.
  std::vector<Operand> inputs;
  std::vector<Setting> settings;
  std::optional<int> output_count;

  /// Replaces any setting of that name.
  void set(const Setting& setting);

  /// The elements of all inputs together.
  [[nodiscard]] int64_t count() const;

  /// Whether it has an infinity or a huge number, with which rounding may decide a result.
  [[nodiscard]] bool is_extreme() const;
};

/// The slot of an input. A variadic one takes all the rest.
const Slot& slot_of(const Schema& schema, size_t input);

/// The number of slots that take one input each.
size_t fixed_input_count(const Schema& schema);

/// The inputs that are present, and whose elements the hooks do not read.
std::vector<size_t> data_inputs(const Schema& schema, const Case& call);

/// The slot's name, numbered if it is variadic.
std::string input_name(const Schema& schema, size_t input);

/// In the grammar of examples, which the parser reads back.
std::string text_of(const Operand& operand);
std::string text_of(const Case& call);

}  // namespace tenon::opctl::check
