#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <tenon/core/shape.hpp>
#include <utility>
#include <vector>

namespace tenon::opctl {

/// A JSON value for output; the default one is null. It keeps nlohmann_json's templates in one
/// source file.
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  Json();
  Json(bool flag);
  Json(int64_t number);
  Json(uint64_t number);
  Json(int number) : Json(int64_t{number}) {}
  Json(double number);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::vector<std::string>& texts);
  Json(const std::vector<Json>& items);

  /// Its name, or null if it is unknown.
  Json(DType dtype);

  /// Null for an unknown rank, and otherwise a list of integers and expression strings.
  Json(const PartialShape& shape);

  /// An object with a name, a dtype and a shape.
  Json(const ValueType& type);

  [[nodiscard]] static Json object(std::initializer_list<Member> members);

  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  /// Adds a member to an object.
  void set(std::string_view name, const Json& value);

  /// Indented ASCII text. Bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string text() const;

  /// Writes it to stdout.
  void print() const;

 private:
  std::unique_ptr<nlohmann::ordered_json> value_;
};

}  // namespace tenon::opctl
