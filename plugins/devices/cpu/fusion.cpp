#include "fusion.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tenon/device.hpp>

#include "block_grid.hpp"
#include "streaming.hpp"

namespace tenon::cpu {
namespace {

using namespace sdk;

constexpr int kMaxInputs = StridedLoop::kMaxOperands;
constexpr int kMaxSteps = 32;

/// A group's values are its inputs, and then the result of each step.
template <typename T>
using PerValue = std::array<T, kMaxInputs + kMaxSteps>;

/// The stack memory that a thread's buffers share. It leaves room in the first-level cache for what
/// is read and written in place.
constexpr int64_t kScratchBytes = 24576;
constexpr int64_t kMaxBlockSize = 1024;

/// The elements of one step that are worth a thread.
constexpr int64_t kStepGrain = kParallelGrain / 4;

/// From this size of the output on, the operands are unlikely to be in a core's own caches.
constexpr int64_t kFetchedBytes = int64_t{1} << 20;

int64_t bytes_of(TenonDType dtype) { return element_bytes(static_cast<DType>(dtype)); }

void run_body(const TenonGroupStep& step, const void* const* inputs, const TenonDType* dtypes,
              void* output, int64_t count) {
  const TenonBlock block{.struct_size = sizeof(TenonBlock),
                         .attribute_count = step.attribute_count,
                         .attributes = step.attributes,
                         .count = count,
                         .inputs = inputs,
                         .output = output,
                         .input_dtypes = dtypes,
                         .output_dtype = step.dtype,
                         .input_count = step.operand_count,
                         .data = step.body->data};
  step.body->block(&block);
}

/// Whether an input lies in memory just as the output of `count` elements does.
bool matches_output(const TenonTensor& input, int64_t count) {
  return (input.flags & TENON_TENSOR_DENSE) != 0 && TensorView(input).count() == count;
}

/// Streaming gains nothing where the output has just been read as an input.
bool streams_output(const KernelContext& ctx) {
  bool streams = ctx.output(0).bytes() >= kStreamedBytes;
  for (int input = 0; input < ctx.input_count(); ++input) {
    streams = streams && ctx.input(input).data() != ctx.output(0).data();
  }
  return streams;
}

/// The loop over the output, with the inputs as its operands.
StridedLoop loop_over(const KernelContext& ctx) {
  const TensorView output = ctx.output(0);
  std::array<Extents, kMaxInputs> strides;
  std::array<StridedLoop::Strides, kMaxInputs> operands;
  for (int input = 0; input < ctx.input_count(); ++input) {
    strides[input] = ctx.input(input).broadcast_strides(output.shape());
    operands[input] = strides[input];
  }
  return {output.shape(), std::span(operands.data(), ctx.input_count())};
}

/// Gives a buffer to each value that may need one. A result's buffer is reused after its last use.
class BufferPlan {
 public:
  explicit BufferPlan(const KernelContext& ctx) : streams_(streams_output(ctx)) {
    const int input_count = ctx.input_count();
    const int64_t count = ctx.output(0).count();
    for (int input = 0; input < input_count; ++input) {
      if (!matches_output(ctx.raw_input(input), count)) {
        assign(input, ctx.raw_input(input).dtype);
      }
    }

    const auto steps = group_steps(ctx);
    PerValue<size_t> last_use;
    for (size_t step = 0; step < steps.size(); ++step) {
      for (const int32_t value : operands_of(*steps[step])) {
        last_use[value] = step;
      }
    }

    // A result never shares with an operand, whose elements may be of another size.
    for (size_t step = 0; step < steps.size() - (streams_ ? 0 : 1); ++step) {
      assign(input_count + static_cast<int>(step), steps[step]->dtype);
      for (const int32_t value : operands_of(*steps[step])) {
        if (value >= input_count && last_use[value] == step) {
          in_use_ &= ~(uint64_t{1} << buffers_[value]);
        }
      }
    }

    if (buffer_count_ > 0) {
      const int64_t fitting = kScratchBytes / (buffer_count_ * widest_);
      capacity_ = std::min(kMaxBlockSize, fitting - (fitting % TENON_ALIGNMENT));
    }
  }

  /// Whether the last result has a buffer too, from which it is streamed to the output.
  [[nodiscard]] bool streams() const { return streams_; }

  /// The most elements of a block.
  [[nodiscard]] int64_t capacity() const { return capacity_; }

  /// Where a value's buffer starts in the scratch memory.
  [[nodiscard]] int64_t offset(int value) const { return buffers_[value] * capacity_ * widest_; }

 private:
  static_assert(kScratchBytes >= (kMaxInputs + kMaxSteps) * TENON_ALIGNMENT * sizeof(double));

  static std::span<const int32_t> operands_of(const TenonGroupStep& step) {
    return {step.operands, static_cast<size_t>(step.operand_count)};
  }

  void assign(int value, TenonDType dtype) {
    const int buffer = std::countr_one(in_use_);
    in_use_ |= uint64_t{1} << buffer;
    buffers_[value] = static_cast<uint8_t>(buffer);
    buffer_count_ = std::max(buffer_count_, buffer + 1);
    widest_ = std::max(widest_, bytes_of(dtype));
  }

  bool streams_;
  PerValue<uint8_t> buffers_{};
  uint64_t in_use_ = 0;
  int buffer_count_ = 0;
  int64_t widest_ = 1;
  int64_t capacity_ = kStepGrain / 2;
};

/// Runs blocks of a group on one thread.
class BlockRunner {
 public:
  BlockRunner(const KernelContext& ctx, const BufferPlan& buffers, const BlockGrid& grid)
      : grid_(grid),
        steps_(group_steps(ctx)),
        input_count_(ctx.input_count()),
        output_(ctx.output(0).data()),
        streams_(buffers.streams()),
        fetches_(steps_.size() > 1 && ctx.output(0).bytes() >= kFetchedBytes) {
    for (int input = 0; input < input_count_; ++input) {
      dtypes_[input] = ctx.raw_input(input).dtype;
      inputs_[input] = {.data = ctx.input(input).data(),
                        .is_dense = grid.is_dense(input),
                        .gathered = nullptr,
                        .gathered_count = 0};
      values_[input] = scratch_.data() + buffers.offset(input);
    }

    int value = input_count_;
    for (const TenonGroupStep* step : steps_) {
      dtypes_[value] = step->dtype;
      values_[value] = scratch_.data() + buffers.offset(value);
      ++value;
    }
  }

  void run(const BlockGrid::Block& block) {
    for (int input = 0; input < input_count_; ++input) {
      load(input, block);
    }
    const size_t last = input_count_ + steps_.size() - 1;
    std::byte* target = output_ + (block.first * bytes_of(dtypes_[last]));
    values_[last] = streams_ ? values_[last] : target;

    int value = input_count_;
    for (const TenonGroupStep* step : steps_) {
      std::array<const void*, kMaxInputs> inputs;
      std::array<TenonDType, kMaxInputs> dtypes;
      for (int operand = 0; operand < step->operand_count; ++operand) {
        inputs[operand] = values_[step->operands[operand]];
        dtypes[operand] = dtypes_[step->operands[operand]];
      }
      if (fetches_) {
        fetch_ahead(value - input_count_, block.count);
      }
      run_body(*step, inputs.data(), dtypes.data(), values_[value++], block.count);
    }

    if (streams_) {
      stream_bytes(values_[last], target, block.count * bytes_of(dtypes_[last]));
    }
  }

 private:
  struct Input {
    std::byte* data;
    bool is_dense;
    const std::byte* gathered;  ///< Where the elements in its buffer came from.
    int64_t gathered_count;
  };

  /// Before each step, a share of the memory behind the block is fetched. Otherwise the first and
  /// last steps would wait for all of it, and memory would idle during the rest.
  void fetch_ahead(int64_t step, int64_t count) const {
    const int64_t share = (count + std::ssize(steps_) - 1) / std::ssize(steps_);
    const auto fetch = [&](size_t value) {
      const int64_t bytes = bytes_of(dtypes_[value]);
      const std::byte* first = values_[value] + ((count + (step * share)) * bytes);
      for (int64_t place = 0; place < share * bytes; place += TENON_ALIGNMENT) {
        __builtin_prefetch(first + place, 0, 2);
      }
    };

    for (int input = 0; input < input_count_; ++input) {
      if (inputs_[input].is_dense) {
        fetch(input);
      }
    }
    if (!streams_) {
      fetch(input_count_ + steps_.size() - 1);
    }
  }

  /// An input that repeats from block to block, as a scalar or a bias does, is gathered only once.
  void load(int index, const BlockGrid::Block& block) {
    Input& input = inputs_[index];
    const int64_t bytes = bytes_of(dtypes_[index]);
    std::byte* first = input.data + (block.offsets[index] * bytes);
    if (input.is_dense) {
      values_[index] = first;
    } else if (first != input.gathered || block.count > input.gathered_count) {
      grid_.gather(index, bytes, block, first, values_[index]);
      input.gathered = first;
      input.gathered_count = block.count;
    }
  }

  alignas(TENON_ALIGNMENT) std::array<std::byte, kScratchBytes> scratch_;
  const BlockGrid& grid_;
  std::span<const TenonGroupStep* const> steps_;
  int input_count_;
  std::byte* output_;
  bool streams_;
  bool fetches_;
  std::array<Input, kMaxInputs> inputs_;
  PerValue<std::byte*> values_;  ///< Each value's elements of the current block.
  PerValue<TenonDType> dtypes_;
};

}  // namespace

void run_group(KernelContext& ctx) {
  const auto steps = group_steps(ctx);
  const auto has_too_many = [](const auto* step) { return step->operand_count > kMaxInputs; };
  if (ctx.input_count() > kMaxInputs || steps.size() > kMaxSteps ||
      std::ranges::any_of(steps, has_too_many)) {
    unsupported("an elementwise group takes at most ", kMaxInputs, " inputs and ", kMaxSteps,
                " operators");
  }

  const StridedLoop loop = loop_over(ctx);
  const BufferPlan buffers(ctx);
  const BlockGrid grid(loop, ctx.input_count(), buffers.capacity());

  const int64_t grain = std::max<int64_t>(1, kStepGrain / (grid.block_size() * std::ssize(steps)));
  ctx.threads().parallel_for(grid.block_count(), grain, [&](int64_t begin, int64_t end) {
    BlockRunner runner(ctx, buffers, grid);
    for (int64_t index = begin; index < end; ++index) {
      runner.run(grid.block(index));
    }
    if (buffers.streams()) {
      finish_streaming();
    }
  });
}

}  // namespace tenon::cpu
