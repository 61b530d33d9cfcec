#include "borrowed_threads.hpp"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <thread>

namespace tenon::ort {
namespace {

thread_local const OrtKernelContext* lender = nullptr;

}  // namespace

BorrowedThreads::Loan::Loan(const OrtKernelContext* context) { lender = context; }

BorrowedThreads::Loan::~Loan() { lender = nullptr; }

int BorrowedThreads::count_cores() {
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

void BorrowedThreads::run(int count, const std::function<void(int)>& task) {
  using Task = std::function<void(int)>;
  if (lender == nullptr) {
    for (int index = 0; index < count; ++index) {
      task(index);
    }
    return;
  }

  const auto run_one = [](void* closure, size_t index) {
    (*static_cast<const Task*>(closure))(static_cast<int>(index));
  };
  Ort::ThrowOnError(
      Ort::GetApi().KernelContext_ParallelFor(lender, run_one, count, 0, const_cast<Task*>(&task)));
}

}  // namespace tenon::ort
