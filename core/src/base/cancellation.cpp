#include <tenon/core/error.hpp>
#include <tenon/core/operator.hpp>

namespace tenon {

void Cancellation::check() const {
  if (stop.stop_requested()) {
    throw Error(ErrorCode::cancelled, "the call was cancelled");
  }
  if (deadline && std::chrono::steady_clock::now() >= *deadline) {
    throw Error(ErrorCode::cancelled, "the call is past its deadline");
  }
}

}  // namespace tenon
