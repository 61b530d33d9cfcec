#pragma once

#include <stdexcept>
#include <string>

namespace tenon::opctl::check {

/// Thrown when a case shows that an operator lacks a property.
class Violation : public std::runtime_error {
 public:
  /// `property` is a string literal.
  Violation(const char* property, const std::string& message)
      : std::runtime_error(message), property_(property) {}

  [[nodiscard]] const char* property() const { return property_; }

 private:
  const char* property_;
};

}  // namespace tenon::opctl::check
