#pragma once

#include <onnxruntime_c_api.h>

#include <tenon/core/runtime_options.hpp>

namespace tenon::ort {

/// The threads of whichever session is calling. Outside a call, there is only the caller's own.
class BorrowedThreads final : public ThreadPool {
 public:
  /// While it lives, this thread's loops go to the session that gave the context.
  class Loan {
   public:
    explicit Loan(const OrtKernelContext* context);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();
  };

  /// ONNX Runtime does not tell how many threads a session has. With fewer than one for each core,
  /// the tasks that start first do the work, and the others find none.
  [[nodiscard]] int size() const override { return cores_; }

  void run(int count, const std::function<void(int)>& task) override;

 private:
  static int count_cores();

  int cores_ = count_cores();
};

}  // namespace tenon::ort
