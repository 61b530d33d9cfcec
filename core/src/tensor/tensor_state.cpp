#include "tensor/tensor_state.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <tenon/sdk/tensor_view.hpp>

#include "device/runtime_state.hpp"
#include "tensor/derived_forms.hpp"
#include "tensor/lineage.hpp"

namespace tenon::detail {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr int kMostSpareStates = 0;
#else
constexpr int kMostSpareStates = 256;
#endif

/// One thread's blocks for TensorStates. It is trivial, so that using it needs no guard.
struct SpareStates {
  struct Block {
    Block* next;
  };

  Block* first;
  int room;
  bool has_started;
};

constinit thread_local SpareStates spare_states{};

/// Opens a thread's list, and empties it for good when the thread ends.
struct SpareStatesOwner {
  SpareStatesOwner() { spare_states.room = kMostSpareStates; }

  ~SpareStatesOwner() {
    spare_states.room = 0;
    while (spare_states.first != nullptr) {
      ::operator delete(std::exchange(spare_states.first, spare_states.first->next));
    }
  }
};

}  // namespace

void* TensorState::operator new(size_t bytes) {
  SpareStates& spare = spare_states;
  if (spare.first != nullptr) [[likely]] {
    ++spare.room;
    return std::exchange(spare.first, spare.first->next);
  }

  if (!std::exchange(spare.has_started, true)) {
    thread_local const SpareStatesOwner owner;
  }
  return ::operator new(bytes);
}

void TensorState::operator delete(void* block) noexcept {
  SpareStates& spare = spare_states;
  if (spare.room == 0) [[unlikely]] {
    ::operator delete(block);
    return;
  }
  --spare.room;
  spare.first = ::new (block) SpareStates::Block{spare.first};
}

TensorState::TensorState(DeviceState& owner)
    : TenonTensor{.struct_size = sizeof(TenonTensor),
                  .kind = TENON_KIND_TENSOR,
                  .dtype = TENON_DTYPE_UNKNOWN,
                  .rank = TENON_RANK_UNKNOWN,
                  .shape = nullptr,
                  .strides = nullptr,
                  .data = nullptr,
                  .flags = 0},
      device(&owner) {
  owner.runtime().retain();
}

TensorState::~TensorState() {
  if (lineage != nullptr) [[unlikely]] {
    note_end(*this);
    lineage.reset();
  }
  delete derived.load(std::memory_order_relaxed);
  if (owned_bytes != 0) {
    device->deallocate(data, owned_bytes);
  }
  if (base != nullptr) {
    release(base);
  }
  if (extras != nullptr && extras->release) {
    // The owner knows nothing of this stream, on which work may still use the memory.
    if (!device->is_host()) {
      device->synchronize_quietly();
    }
    extras->release();
  }

  extras.reset();
  device->runtime().release();
}

void retain(TensorState* state) noexcept {
  state->references.fetch_add(1, std::memory_order_relaxed);
}

void release(TensorState* state) noexcept {
  // The last owner needs no atomic write: nobody else can reach the count.
  if (state->references.load(std::memory_order_acquire) == 1 ||
      state->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete state;
  }
}

TensorState::Extras& TensorState::ensure_extras() {
  if (extras == nullptr) {
    extras = std::make_unique<Extras>();
  }
  return *extras;
}

int64_t* TensorState::spill_dims() {
  ensure_extras().dims.resize(size_t{2} * rank);
  return extras->dims.data();
}

void TensorState::set_strides(Sizes steps) {
  if (sdk::is_dense(sizes_of(*this), steps)) {
    return;
  }
  std::ranges::copy(steps, strides);
  flags &= ~uint64_t{TENON_TENSOR_DENSE};
}

void TensorState::share(TensorState& source, int64_t byte_offset) {
  base = &source.root();
  retain(base);
  flags |= source.flags & TENON_TENSOR_CONSTANT;
  if (source.is_stand_in()) [[unlikely]] {
    ensure_extras().weight = source.extras->weight;
    extras->weight_offset = source.extras->weight_offset + byte_offset;
    return;
  }
  data = static_cast<std::byte*>(source.data) + byte_offset;
}

int64_t TensorState::offset_in_root() {
  return is_stand_in() ? extras->weight_offset
                       : static_cast<std::byte*>(data) - static_cast<std::byte*>(root().data);
}

bool TensorState::is_read_only() {
  return is_constant() || (root().extras != nullptr && root().extras->read_only);
}

void TensorState::begin_write() {
  if (is_read_only()) {
    reject("the tensor is read-only: write to a clone of it");
  }
  root().version.fetch_add(1, std::memory_order_relaxed);
  if (root().lineage != nullptr) [[unlikely]] {
    note_write(root());
  }
}

void TensorState::drop_mapped_pages() {
  const TensorState& whole = root();
  if (whole.extras != nullptr && whole.extras->mapped_file != nullptr) {
    const uintptr_t lead = reinterpret_cast<uintptr_t>(whole.data) % ::getpagesize();
    ::madvise(static_cast<std::byte*>(whole.data) - lead, lead + bytes_of(whole), MADV_DONTNEED);
  }
}

TensorState& state_of(const Tensor& tensor) {
  if (!tensor) [[unlikely]] {
    reject("the tensor is absent");
  }
  return *Access::state(tensor);
}

TensorState& real_state_of(const Tensor& tensor) {
  TensorState& state = state_of(tensor);
  if (state.is_symbolic()) [[unlikely]] {
    reject("a symbolic tensor has no elements: compile its graph and run that");
  }
  return state;
}

Tensor make_shell(DeviceState& device, DType dtype, Sizes sizes) {
  if (!is_dtype(static_cast<int64_t>(dtype))) [[unlikely]] {
    reject("a tensor needs a known dtype");
  }

  Tensor tensor = Access::adopt(new TensorState(device));
  Access::state(tensor)->dtype = static_cast<TenonDType>(dtype);
  Access::state(tensor)->set_shape(sizes);
  return tensor;
}

Tensor make_shell(DeviceState& device, const TenonTensor& type) {
  Tensor tensor = Access::adopt(new TensorState(device));
  Access::state(tensor)->dtype = type.dtype;
  if (type.rank != TENON_RANK_UNKNOWN) {
    Access::state(tensor)->set_shape(sizes_of(type));
  }
  return tensor;
}

Tensor make_tensor(DeviceState& device, DType dtype, Sizes sizes) {
  Tensor tensor = make_shell(device, dtype, sizes);
  Access::state(tensor)->allocate();
  return tensor;
}

Tensor make_integers(DeviceState& host, DType dtype, Sizes sizes, Sizes elements) {
  Tensor tensor = make_tensor(host, dtype, sizes);
  sdk::visit_dtype<sdk::kIntegers | DType::boolean>(dtype, [&]<typename T>() {
    std::ranges::transform(elements, static_cast<T*>(state_of(tensor).data),
                           [](int64_t element) { return static_cast<T>(element); });
  });
  return tensor;
}

Tensor make_view(TensorState& source, const TenonTensor& layout, int64_t byte_offset) {
  Tensor view = make_shell(*source.device, dtype_of(layout), sizes_of(layout));
  Access::state(view)->set_strides(strides_of(layout));
  Access::state(view)->share(source, byte_offset);
  return view;
}

Tensor as_constant(Tensor tensor) {
  TensorState& state = state_of(tensor);
  for (TensorState* marked : {&state, &state.root()}) {
    if (!marked->is_constant()) {
      marked->flags |= TENON_TENSOR_CONSTANT;
    }
  }
  return tensor;
}

}  // namespace tenon::detail
