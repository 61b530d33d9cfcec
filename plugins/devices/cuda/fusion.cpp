#include "fusion.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "cuda/walk.hpp"
#include "cuda_device.hpp"
#include "jit/group_source.hpp"

namespace tenon::cuda {
namespace {

constexpr int kMostInputs = sdk::StridedLoop::kMaxOperands;
constexpr int kMostNumbers = 64;

// From this length on, a flat run that ends in a partial pack is worth a second launch for its end.
constexpr int64_t kLeastSplitCount = int64_t{1} << 20;

int number_count(Steps steps) {
  int count = 0;
  for (const TenonGroupStep* step : steps) {
    for (const TenonAttribute* attribute : attributes_of(*step)) {
      count += passed_value(*attribute) != nullptr ? 1 : 0;
    }
  }
  return count;
}

// A loop over the output, with each input as an operand.
sdk::StridedLoop loop_over_inputs(const sdk::TensorContext& ctx) {
  const std::span<const int64_t> shape = ctx.output(0).shape();
  std::array<sdk::Extents, kMostInputs> strides;
  std::array<sdk::StridedLoop::Strides, kMostInputs> operands;
  for (int input = 0; input < ctx.input_count(); ++input) {
    strides[input] = ctx.input(input).broadcast_strides(shape);
    operands[input] = strides[input];
  }
  return {shape, std::span(operands).first(ctx.input_count())};
}

// The first `count` elements of a loop that has one axis.
sdk::StridedLoop shortened(const sdk::StridedLoop& flat, int operand_count, int64_t count) {
  std::array<int64_t, kMostInputs> strides{};
  std::array<sdk::StridedLoop::Strides, kMostInputs> operands;
  for (int operand = 0; operand < operand_count; ++operand) {
    strides[operand] = flat.row_stride(operand);
    operands[operand] = {&strides[operand], 1};
  }
  return {{&count, 1}, std::span(operands).first(operand_count)};
}

// How many elements make a full vector of the largest dtype that is loaded or stored.
int64_t full_width(const sdk::TensorContext& ctx) {
  int64_t bytes = element_bytes(ctx.output(0).dtype());
  for (int input = 0; input < ctx.input_count(); ++input) {
    bytes = std::max(bytes, element_bytes(ctx.input_dtype(input)));
  }
  return kVectorBytes / bytes;
}

int64_t width_for(const sdk::TensorContext& ctx, const sdk::StridedLoop& loop) {
  if (loop.count() < kLeastPackedCount) {
    return 1;
  }

  const int64_t width = full_width(ctx);
  bool packs = is_aligned(ctx.output(0).data(), width * element_bytes(ctx.output(0).dtype()));
  for (int input = 0; packs && input < ctx.input_count(); ++input) {
    const sdk::TensorView tensor = ctx.input(input);
    packs = is_packable(loop, input, tensor.data(), element_bytes(tensor.dtype()), width);
  }
  return packs ? width : 1;
}

cudaKernel_t kernel_for(const sdk::DeviceWorkContext& ctx, const sdk::StridedLoop& loop,
                        const Walk& places, int64_t width) {
  std::array<GroupForm::Input, kMostInputs> inputs;
  for (int input = 0; input < ctx.input_count(); ++input) {
    inputs[input] = {.dtype = ctx.input_dtype(input),
                     .repeats = width > 1 && loop.row_stride(input) == 0};
  }
  GroupForm form{.inputs = std::span(inputs).first(ctx.input_count()), .width = width};
  append_text(form.walk, places);

  const Steps steps = sdk::group_steps(ctx);
  return sdk::device_of<CudaDevice>(ctx).kernels().find(ctx, group_key(steps, form),
                                                        [&] { return group_source(steps, form); });
}

// The output's data, and then each input's.
using Addresses = std::array<const std::byte*, 1 + kMostInputs>;

// Where the element is that follows `skipped` others of a loop's first row.
Addresses addresses_of(const sdk::TensorContext& ctx, const sdk::StridedLoop& loop,
                       int64_t skipped) {
  Addresses addresses;
  addresses[0] = ctx.output(0).data() + (skipped * element_bytes(ctx.output(0).dtype()));
  for (int input = 0; input < ctx.input_count(); ++input) {
    const int64_t step = loop.row_stride(input) * element_bytes(ctx.input_dtype(input));
    addresses[1 + input] = ctx.input(input).data() + (skipped * step);
  }
  return addresses;
}

void launch_group(const sdk::KernelContext& ctx, const sdk::StridedLoop& loop,
                  const Addresses& addresses) {
  const int64_t width = width_for(ctx, loop);
  const Walk places(loop, ctx.input_count(), width);

  std::array<const void*, 2 + kMostInputs + kMostNumbers> arguments;
  size_t count = 0;
  arguments[count++] = argument_bytes(places);
  for (int tensor = 0; tensor <= ctx.input_count(); ++tensor) {
    arguments[count++] = argument_bytes(addresses[tensor]);
  }
  for (const TenonGroupStep* step : sdk::group_steps(ctx)) {
    for (const TenonAttribute* attribute : attributes_of(*step)) {
      if (const void* number = passed_value(*attribute)) {
        arguments[count++] = number;
      }
    }
  }

  const Gpu gpu(sdk::device_of<CudaDevice>(ctx).table(), ctx, ctx.stream());
  gpu.launch_with(kernel_for(ctx, loop, places, width), grid_for(places.count()), arguments.data());
}

}  // namespace

Fusion::Fusion(sdk::PrepareContext& ctx) {
  const Steps steps = sdk::group_steps(ctx);
  const bool has_sources = std::ranges::all_of(
      steps, [](const TenonGroupStep* step) { return step->body->expression != nullptr; });
  if (!has_sources || ctx.input_count() > kMostInputs || number_count(steps) > kMostNumbers) {
    sdk::decline();
  }

  // Compiling now, for aligned data, spares the first run of a plan.
  if (ctx.is_planned()) {
    const CurrentDevice current(sdk::device_of<CudaDevice>(ctx).table().index);
    const sdk::StridedLoop loop = loop_over_inputs(ctx);
    const int64_t width = width_for(ctx, loop);
    kernel_for(ctx, loop, Walk(loop, ctx.input_count(), width), width);
  }
}

void Fusion::run(sdk::KernelContext& ctx) {
  const sdk::StridedLoop loop = loop_over_inputs(ctx);
  const bool splits = loop.shape().size() == 1 && loop.count() >= kLeastSplitCount;
  const int64_t tail = splits ? loop.count() % full_width(ctx) : 0;
  if (tail == 0) {
    launch_group(ctx, loop, addresses_of(ctx, loop, 0));
    return;
  }

  const int64_t head = loop.count() - tail;
  launch_group(ctx, shortened(loop, ctx.input_count(), head), addresses_of(ctx, loop, 0));
  launch_group(ctx, shortened(loop, ctx.input_count(), tail), addresses_of(ctx, loop, head));
}

}  // namespace tenon::cuda
