#pragma once

#include <string>

namespace tenon {

class Runtime;

namespace detail {
class DeviceState;
struct Access;
}  // namespace detail

/// An opened device, with the one stream that orders its work. It keeps its runtime alive.
class Device {
 public:
  /// A runtime stands for its default device.
  Device(const Runtime& runtime);

  Device(const Device& other);
  Device& operator=(const Device& other);
  ~Device();

  /// Its kind, such as "cuda", and which of that kind it is.
  [[nodiscard]] const std::string& kind() const;
  [[nodiscard]] int index() const;

  /// "cpu" or "cuda:1": an index of 0 is left out.
  [[nodiscard]] const std::string& name() const;

  /// Whether the host can read its memory.
  [[nodiscard]] bool has_host_memory() const;

  /// Its stream, such as a cudaStream_t, or null.
  [[nodiscard]] void* stream() const;

  /// How many threads its kernels may use.
  [[nodiscard]] int thread_count() const;

  /// Waits for its work, and throws if any of it failed.
  void synchronize() const;

  [[nodiscard]] Runtime runtime() const;

  bool operator==(const Device& other) const { return state_ == other.state_; }

 private:
  friend struct detail::Access;

  explicit Device(detail::DeviceState& state);

  detail::DeviceState* state_;
};

}  // namespace tenon
