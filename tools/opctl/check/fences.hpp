/// Memory that tells when it is read.
#pragma once

#include <atomic>
#include <csignal>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <tenon/core/inspector.hpp>
#include <vector>

namespace tenon::opctl::check {

/// Pages of zeros, fresh from the system.
class Pages {
 public:
  /// `protection` is as mmap takes it.
  Pages(size_t bytes, int protection);

  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] bool were_touched() const;

 private:
  size_t bytes_;
  std::byte* data_;
};

/// Shows kernels copies of their inputs' elements, shapes and strides, and of their attributes'
/// lists, each of which ends where unreadable memory starts.
class Fences {
 public:
  explicit Fences(const Schema& schema);

  /// Makes a call of one of the schema's kernels, on the host.
  TenonStatus surround(TenonKernelCall& call, Inspector::KernelPhase phase);

  /// Says what was read past since the last call of this, if anything was, and ends the copies.
  std::optional<std::string> take_breach();

 private:
  /// An array that has a copy: "the shape of input", and which.
  struct Label {
    const char* part;
    bool is_attribute;
    int index;
  };

  static void on_fault(int signal, siginfo_t* fault, void* context);

  /// Points to a copy until the call ends, if there is room for one.
  template <typename Element>
  void move_to_fence(Element* const& pointer, int64_t bytes, Label label);

  [[nodiscard]] std::byte* fence(size_t slot) const;

  const Schema& schema_;
  Pages pages_;
  std::vector<Label> labels_;
  std::vector<std::function<void()>> restorations_;
  std::atomic<int64_t> first_breach_ = -1;
  struct sigaction outer_action_ = {};
};

}  // namespace tenon::opctl::check
