#include "opctl/check/fences.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <ranges>
#include <span>
#include <tenon/sdk/tensor_view.hpp>
#include <utility>

#include "opctl/check/case.hpp"

namespace tenon::opctl::check {
namespace {

/// Each slot has this much room, and then a fence as long. No processor has larger pages.
constexpr int64_t kFenceBytes = 65536;
constexpr int64_t kSlotBytes = 2 * kFenceBytes;
constexpr int64_t kFenceSlots = 128;

Fences* active_fences = nullptr;

}  // namespace

Pages::Pages(size_t bytes, int protection)
    : bytes_(std::max<size_t>(bytes, 1)),
      data_(static_cast<std::byte*>(
          mmap(nullptr, bytes_, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (data_ == MAP_FAILED) {
    throw std::bad_alloc();
  }
}

Pages::~Pages() { munmap(data_, bytes_); }

bool Pages::were_touched() const {
  std::vector<unsigned char> states(1 + ((bytes_ - 1) / sysconf(_SC_PAGESIZE)));
  mincore(data_, bytes_, states.data());
  return std::ranges::any_of(states, [](unsigned char state) { return (state & 1U) != 0; });
}

Fences::Fences(const Schema& schema)
    : schema_(schema), pages_(kFenceSlots * kSlotBytes, PROT_NONE) {
  for (int64_t slot = 0; slot < kFenceSlots; ++slot) {
    mprotect(fence(slot) - kFenceBytes, kFenceBytes, PROT_READ | PROT_WRITE);
  }
}

std::byte* Fences::fence(size_t slot) const {
  return pages_.data() + (slot * kSlotBytes) + kFenceBytes;
}

template <typename Element>
void Fences::move_to_fence(Element* const& pointer, int64_t bytes, Label label) {
  if (pointer == nullptr || bytes > kFenceBytes || std::ssize(labels_) == kFenceSlots) {
    return;
  }

  std::byte* copy = fence(labels_.size()) - bytes;
  std::copy_n(reinterpret_cast<const std::byte*>(pointer), bytes, copy);
  labels_.push_back(label);

  // The host finds its own state by the operands' addresses, so they are changed where they are.
  auto& place = const_cast<Element*&>(pointer);
  restorations_.emplace_back([&place, original = place] { place = original; });
  place = reinterpret_cast<Element*>(copy);
}

TenonStatus Fences::surround(TenonKernelCall& call, Inspector::KernelPhase phase) {
  constexpr int64_t kNumberBytes = 8;

  const TenonOperands& operands = *call.operands;
  for (int index = 0; index < operands.input_count; ++index) {
    if (const TenonTensor* input = operands.inputs[index]) {
      if ((input->flags & TENON_TENSOR_DENSE) != 0) {
        move_to_fence(input->data, sdk::TensorView(*input).bytes(), {"input", false, index});
      }
      const int64_t bytes = input->rank * kNumberBytes;
      move_to_fence(input->shape, bytes, {"the shape of input", false, index});
      move_to_fence(input->strides, bytes, {"the strides of input", false, index});
    }
  }
  for (int index = 0; index < operands.attribute_count; ++index) {
    const TenonAttribute& list = *operands.attributes[index];
    if (list.kind == TENON_ATTRIBUTE_INTS || list.kind == TENON_ATTRIBUTE_FLOATS) {
      move_to_fence(list.data, list.count * kNumberBytes, {"attribute", true, index});
    }
  }

  struct sigaction action = {};
  action.sa_sigaction = &on_fault;
  action.sa_flags = SA_SIGINFO;
  active_fences = this;
  sigaction(SIGSEGV, &action, &outer_action_);
  const TenonStatus status = phase(&call);
  sigaction(SIGSEGV, &outer_action_, nullptr);

  for (const auto& restore : std::views::reverse(restorations_)) {
    restore();
  }
  restorations_.clear();
  return status;
}

// The read is repeated on return. It finds zeros in a fence, and elsewhere the handler from before.
void Fences::on_fault(int signal, siginfo_t* fault, void* /*context*/) {
  Fences& self = *active_fences;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(fault->si_addr) - reinterpret_cast<uintptr_t>(self.pages_.data());
  const size_t slot = offset / kSlotBytes;
  if (slot >= self.labels_.size()) {
    sigaction(signal, &self.outer_action_, nullptr);
    return;
  }

  int64_t none = -1;
  self.first_breach_.compare_exchange_strong(none, static_cast<int64_t>(slot));
  mprotect(self.fence(slot), kFenceBytes, PROT_READ | PROT_WRITE);
}

std::optional<std::string> Fences::take_breach() {
  const std::vector<Label> labels = std::exchange(labels_, {});
  const int64_t breach = first_breach_.exchange(-1);
  if (breach < 0) {
    return std::nullopt;
  }

  for (size_t slot = 0; slot < labels.size(); ++slot) {
    mprotect(fence(slot), kFenceBytes, PROT_NONE);
  }
  const Label& label = labels[breach];
  return fmt::format(
      "{} '{}'", label.part,
      label.is_attribute ? schema_.attributes[label.index].name : input_name(schema_, label.index));
}

}  // namespace tenon::opctl::check
