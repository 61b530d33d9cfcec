#include "opctl/json.hpp"

#include <cstdio>
#include <nlohmann/json.hpp>

namespace tenon::opctl {

using nlohmann::ordered_json;

Json::Json() : value_(std::make_unique<ordered_json>()) {}
Json::Json(bool flag) : Json() { *value_ = flag; }
Json::Json(int64_t number) : Json() { *value_ = number; }
Json::Json(uint64_t number) : Json() { *value_ = number; }
Json::Json(double number) : Json() { *value_ = number; }
Json::Json(std::string_view text) : Json() { *value_ = std::string(text); }
Json::Json(const std::vector<std::string>& texts) : Json() { *value_ = texts; }

Json::Json(const std::vector<Json>& items) : Json() {
  *value_ = ordered_json::array();
  for (const Json& item : items) {
    value_->push_back(*item.value_);
  }
}

Json::Json(DType dtype) : Json(dtype == DType::unknown ? Json() : Json(name_of(dtype))) {}

Json::Json(const PartialShape& shape) : Json() {
  if (!shape.has_rank()) {
    return;
  }
  *value_ = ordered_json::array();
  for (const Size& size : shape.sizes()) {
    value_->push_back(size.is_known() ? ordered_json(size.value()) : ordered_json(to_string(size)));
  }
}

Json::Json(const ValueType& type)
    : Json(object({{"name", type.name}, {"dtype", type.dtype}, {"shape", type.shape}})) {}

Json Json::object(std::initializer_list<Member> members) {
  Json result;
  *result.value_ = ordered_json::object();
  for (const auto& [name, value] : members) {
    result.set(name, value);
  }
  return result;
}

Json::Json(const Json& other) : value_(std::make_unique<ordered_json>(*other.value_)) {}

Json& Json::operator=(const Json& other) {
  if (this != &other) {
    *value_ = *other.value_;
  }
  return *this;
}

Json::~Json() = default;

void Json::set(std::string_view name, const Json& value) {
  (*value_)[std::string(name)] = *value.value_;
}

std::string Json::text() const {
  return value_->dump(2, ' ', /*ensure_ascii=*/true, ordered_json::error_handler_t::replace);
}

void Json::print() const { std::puts(text().c_str()); }

}  // namespace tenon::opctl
