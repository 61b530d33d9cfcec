#include "offer.hpp"

#include <cstdlib>
#include <mutex>

#include "borrowed_threads.hpp"

namespace tenon::ort {

/// ONNX Runtime keeps one schema for a name, so it gets each operator's highest version.
Offer::Offer() : runtime_({.thread_pool = std::make_shared<BorrowedThreads>()}) {
  runtime_.load_deferred();
  for (const Operator& op : runtime_.operators()) {
    if (!op.schema().internal && op.schema().version == runtime_.op(op.name()).schema().version) {
      const CustomOperator& described = operators_.emplace_back(runtime_, op);
      const std::string domain = described.domain();
      domains_.try_emplace(domain, domain.c_str()).first->second.Add(&described);
    }
  }
}

const Offer& Offer::current() {
  static std::mutex mutex;
  static auto* const offers = new std::map<std::string, const Offer*>;

  const std::scoped_lock lock(mutex);
  const char* folders = std::getenv("TENON_PLUGIN_PATH");
  const Offer*& offer = (*offers)[folders == nullptr ? "" : folders];
  if (offer == nullptr) {
    offer = new Offer;
  }
  return *offer;
}

}  // namespace tenon::ort
