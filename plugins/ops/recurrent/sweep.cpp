#include "sweep.hpp"

#include <algorithm>
#include <string>

#include "layer.hpp"

namespace tenon::recurrent {

using namespace sdk;

namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// The number of steps of a call that a kernel can take.
int64_t accepted_steps(const PrepareContext& ctx, std::string_view activations) {
  if (ctx.has_attr("clip") || ctx.attr<std::string_view>("activations") != activations ||
      ctx.input(kSequence).count() == 0) {
    decline();
  }
  return ctx.input(kSequence).size(0);
}

const int64_t* valid_lengths(const KernelContext& ctx, int64_t steps) {
  if (!ctx.has_input(kLengths)) {
    return nullptr;
  }
  for (const int64_t length : ctx.input(kLengths).elements<int64_t>()) {
    require(length >= 0 && length <= steps, "a length of ", length, " is out of range for ", steps,
            " steps");
  }
  return ctx.input(kLengths).data<int64_t>();
}

/// Some rows of a matrix, as the right operand of a product.
gemm::Matrix transposed_rows(const TensorView& matrix, int64_t first, int64_t count) {
  return {.data = matrix.data<float>() + (first * matrix.stride(0)),
          .rows = matrix.size(1),
          .columns = count,
          .row_stride = matrix.stride(1),
          .column_stride = matrix.stride(0)};
}

void unpack_rows(const void* packed, const TensorView& matrix, Threads threads) {
  gemm::unpack(static_cast<const float*>(packed), transposed_rows(matrix, 0, matrix.size(0)),
               matrix.data<float>(), threads);
}

void load_state(const KernelContext& ctx, int input, float* state, int64_t count) {
  if (ctx.has_input(input)) {
    std::copy_n(ctx.input(input).data<float>(), count, state);
  } else {
    std::fill_n(state, count, 0.0F);
  }
}

/// Past its end a sequence gives zeros.
void record(const Step& step, float* history) {
  for (int64_t row = 0; row < step.batch; ++row) {
    float* shown = history + (((step.time * step.batch) + row) * step.size);
    if (step.is_live(row)) {
      std::copy_n(step.first.hidden + (row * step.size), step.size, shown);
    } else {
      std::fill_n(shown, step.size, 0.0F);
    }
  }
}

}  // namespace

GateWeights::GateWeights(PrepareContext& ctx, int input, int64_t first_gate, int64_t gate_count)
    : input_(input),
      first_row_(first_gate * ctx.input(kRecurrence).size(1)),
      rows_(gate_count * ctx.input(kRecurrence).size(1)),
      depth_(ctx.input(input).size(1)) {
  const int64_t count = gemm::packed_count(depth_, rows_);
  if (!ctx.is_constant(input)) {
    packed_in_run_ = WorkspaceBuffer<float>(ctx, count);
    return;
  }

  const std::string key =
      to_text(rows_, " rows from ", first_row_, " in gemm panels of ", gemm::panel_width());
  const int64_t bytes = (Dim(count) * kFloatBytes).value();
  const auto packer = [&](const TensorView& matrix, void* packed) {
    pack(matrix, static_cast<float*>(packed), ctx.threads());
  };
  packed_constant_ =
      static_cast<const float*>(rows_ == ctx.input(input).size(0)
                                    ? ctx.pack_reversibly<unpack_rows>(input, key, bytes, packer)
                                    : ctx.pack(input, key, bytes, packer));
}

gemm::Product GateWeights::product(KernelContext& ctx) const {
  const float* packed = packed_constant_;
  if (packed == nullptr) {
    float* room = packed_in_run_.data(ctx);
    pack(ctx.input(input_), room, ctx.threads());
    packed = room;
  }

  const int bias = input_ == kWeights ? kBias : kRecurrentBias;
  return {.rows = 0,
          .columns = rows_,
          .depth = depth_,
          .left = nullptr,
          .left_stride = depth_,
          .packed = packed,
          .output = nullptr,
          .output_stride = rows_,
          .epilogue = {.bias = ctx.has_input(bias) ? ctx.input(bias).data<float>() + first_row_
                                                   : nullptr}};
}

void GateWeights::pack(const TensorView& matrix, float* packed, Threads threads) const {
  gemm::pack(transposed_rows(matrix, first_row_, rows_), packed, threads);
}

void Step::feed_back(gemm::Product product, const float* states, float* sums,
                     const float* addend) const {
  product.rows = batch;
  product.left = states;
  product.output = sums;
  product.output_stride = gate_count * size;
  product.epilogue.residual = addend;
  product.epilogue.residual_stride = product.output_stride;
  gemm::multiply(product, threads);
}

Sweep::Sweep(PrepareContext& ctx, int64_t gate_count, std::string_view activations)
    : steps_(accepted_steps(ctx, activations)),
      batch_(ctx.input(kSequence).size(1)),
      size_(ctx.input(kRecurrence).size(1)),
      gate_count_(gate_count),
      is_reversed_(ctx.attr<bool>("reverse")),
      weights_(ctx, kWeights, 0, gate_count),
      driven_(ctx, Dim(steps_) * batch_ * gate_count * size_),
      sums_(ctx, Dim(batch_) * gate_count * size_),
      hidden_(ctx, Dim(batch_) * size_),
      second_(ctx, Dim(batch_) * size_) {}

void Sweep::run(KernelContext& ctx, const std::function<void(const Step&)>& advance) const {
  Step step{.first = {.driven = nullptr,
                      .sums = sums_.data(ctx),
                      .hidden = hidden_.data(ctx),
                      .second = second_.data(ctx)},
            .batch = batch_,
            .size = size_,
            .gate_count = gate_count_,
            .time = 0,
            .lengths = valid_lengths(ctx, steps_),
            .threads = ctx.threads()};
  load_state(ctx, kHidden, step.first.hidden, batch_ * size_);
  load_state(ctx, kCell, step.first.second, batch_ * size_);

  gemm::Product inputs = weights_.product(ctx);
  inputs.rows = steps_ * batch_;
  inputs.left = ctx.input(kSequence).data<float>();
  inputs.output = driven_.data(ctx);
  gemm::multiply(inputs, ctx.threads());

  for (int64_t count = 0; count < steps_; ++count) {
    ctx.check_cancelled();
    step.time = is_reversed_ ? steps_ - 1 - count : count;
    step.first.driven = inputs.output + (step.time * batch_ * inputs.output_stride);
    advance(step);
    record(step, ctx.output(kHistory).data<float>());
  }

  std::copy_n(step.first.hidden, batch_ * size_, ctx.output(kLastHidden).data<float>());
  if (ctx.output_count() > kLastCell) {
    std::copy_n(step.first.second, batch_ * size_, ctx.output(kLastCell).data<float>());
  }
}

}  // namespace tenon::recurrent
