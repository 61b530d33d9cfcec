#pragma once

#include <deque>
#include <map>
#include <string>

#include "custom_operator.hpp"

namespace tenon::ort {

/// A runtime on ONNX Runtime's threads, and its operators as custom domains.
class Offer {
 public:
  /// The one for TENON_PLUGIN_PATH as it is now. It lives for good, as sessions need.
  static const Offer& current();

  [[nodiscard]] const Runtime& runtime() const { return runtime_; }
  [[nodiscard]] const std::map<std::string, Ort::CustomOpDomain>& domains() const {
    return domains_;
  }

 private:
  Offer();

  Runtime runtime_;
  std::deque<CustomOperator> operators_;
  std::map<std::string, Ort::CustomOpDomain> domains_;
};

}  // namespace tenon::ort
