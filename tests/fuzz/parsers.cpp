#include "parsers.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <tenon/tenon.hpp>

#include "plugin/manifest.hpp"

namespace tenon::test {
namespace {

const Runtime& frugal_runtime() {
  static const Runtime runtime({.threads = 1, .memory_budget = int64_t{64} << 20});
  return runtime;
}

/// It calls the core's own function, as loading a library that passed would run its bytes.
void read_manifest(std::span<const std::byte> bytes) {
  static const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  const int number = fileno(file.get());
  if (ftruncate(number, 0) != 0 ||
      pwrite(number, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    std::abort();
  }
  detail::read_manifest("/proc/self/fd/" + std::to_string(number));
}

void parse(const std::string& target, std::span<const std::byte> bytes) {
  if (target == "shape") {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    static_cast<void>(to_string(PartialShape::parse(text)));
  } else if (target == "manifest") {
    read_manifest(bytes);
  } else if (target == "onnx" || target == "onnxtxt" || target == "json") {
    static_cast<void>(frugal_runtime().read_graph(bytes, "fuzzed." + target).infer());
  } else {
    for (const auto& [name, tensor] : frugal_runtime().read_tensors(bytes, "fuzzed." + target)) {
      static_cast<void>(tensor.to_doubles());
    }
  }
}

}  // namespace

void feed_parser(const std::string& target, std::span<const std::byte> bytes) {
  try {
    parse(target, bytes);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::plugin_fault) {
      std::fprintf(stderr, "bad input is blamed on a plugin: %s\n", error.what());
      std::abort();
    }
  }
}

}  // namespace tenon::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const target = std::getenv("TENON_FUZZ_TARGET");
  tenon::test::feed_parser(target == nullptr ? "onnx" : target,
                           std::as_bytes(std::span(data, size)));
  return 0;
}
