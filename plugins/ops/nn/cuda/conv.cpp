// The kernel of `conv` and of its two gradients.

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <tenon/plugin.hpp>

#include "conv_source.hpp"
#include "conv_task.hpp"
#include "cublas/product.hpp"
#include "cuda/copy.hpp"
#include "cudnn/convolution.hpp"
#include "windows_source.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

using Result = ConvTask::Result;

/// A gradient has, in the place of the bias, the tensor whose gradient it is.
enum TaskInput { kLeft, kRight, kBias, kResidual };

struct Libraries {
  cuda::Cublas cublas;
  Cudnn cudnn;
  cuda::MethodCache methods;
};

ConvTask task_of(const PrepareContext& ctx, Result result) {
  const Ints left = ctx.input(kLeft).shape();
  const Ints right = ctx.input(kRight).shape();
  const Ints made = ctx.output(0).shape();
  const auto task = [&](Ints x, Ints weight, Ints y) {
    return ConvTask{.result = result,
                    .dtype = ctx.output(0).dtype(),
                    .windows = {ctx, x, y, weight.subspan(2), ctx.attr<int64_t>("groups")}};
  };
  if (result != Result::output) {
    return result == Result::input_gradient ? task(made, right, left) : task(right, made, left);
  }

  ConvTask forward = task(left, right, made);
  forward.epilogue = {.bias = ctx.has_input(kBias),
                      .residual = ctx.has_input(kResidual),
                      .low = ctx.attr<double>("low"),
                      .high = ctx.attr<double>("high")};
  return forward;
}

/// The kernel of conv.cuh that computes a result.
const char* name_of(Result result) {
  constexpr std::array kNames = {"convolve", "input_gradient", "weight_gradient"};
  return kNames.at(static_cast<size_t>(result));
}

cuda::Problem problem_of(const ConvTask& task) {
  const Windows& windows = task.windows;
  std::string description =
      to_text(task.dtype, " ", name_of(task.result), " ", tuple_text(windows.input_shape()), " by ",
              tuple_text(windows.weight_shape()), windows.channels_last ? " channels last" : "");
  for (const WindowAxis& axis : windows.axes()) {
    description += to_text(" ", tuple_text(std::array{axis.output, axis.stride, axis.dilation,
                                                      axis.before, axis.after}));
  }

  const auto count = [](const Extents& shape) { return static_cast<double>(product(shape)); };
  const auto bytes = [&](const Extents& shape) {
    return product(shape) * element_bytes(task.dtype);
  };
  return {.description = to_text(description, task.epilogue),
          .multiplications = count(windows.output_shape()) * count(windows.weight_shape()) /
                             static_cast<double>(std::max<int64_t>(windows.filters, 1)),
          .left_bytes = bytes(task.left_shape()),
          .right_bytes = bytes(task.right_shape()),
          .output_bytes = bytes(task.result_shape())};
}

/// A convolution of single pixels whose channels come last is a matrix product.
std::optional<cuda::Product> as_product(const ConvTask& task) {
  const Windows& windows = task.windows;
  if (task.result != Result::output || !windows.channels_last || windows.groups != 1 ||
      !std::ranges::all_of(windows.axes(), &WindowAxis::is_identity)) {
    return std::nullopt;
  }

  const cuda::Product product{.dtype = task.dtype,
                              .rows = task.layout().count / windows.filters,
                              .columns = windows.filters,
                              .depth = windows.channels,
                              .left = {.row = windows.channels, .column = 1},
                              .right = {.row = 1, .column = windows.channels},
                              .epilogue = task.epilogue};
  return product.suits_library() ? std::optional(product) : std::nullopt;
}

std::shared_ptr<const cuda::Method> choose_method(const PrepareContext& ctx, const ConvTask& task) {
  auto& libraries = ctx.state<Libraries>();
  return libraries.methods.choose(ctx, problem_of(task), [&](bool many) {
    cuda::Methods methods;
    if (const std::optional<cuda::Product> product = as_product(task)) {
      methods = libraries.cublas.methods(ctx, *product, many);
    }
    if (many || methods.empty()) {
      std::ranges::move(libraries.cudnn.methods(ctx, task, many), std::back_inserter(methods));
    }
    return methods;
  });
}

cuda::Method direct_method(const ConvTask& task) {
  const auto enqueue = [&task](const cuda::Gpu& gpu, const cuda::Operands& operands) {
    static const std::string source = std::string(cuda::sources::windows) + cuda::sources::conv;
    const int64_t team = task.result == Result::weight_gradient ? cuda::kWarpThreads : 1;
    gpu.launch(gpu.kernel(source.c_str(), name_of(task.result), task.dtype, task.windows),
               cuda::grid_for(task.layout().count * team), operands.left, operands.right,
               operands.output, task.windows);
  };
  return followed_by({.name = "direct", .enqueue = enqueue}, task.epilogue, task.layout());
}

/// The operators' weights always have their channels first. Where that differs from the images'
/// layout, a constant is packed, and any other weight passes through the workspace.
class ConvKernel {
 public:
  ConvKernel(PrepareContext& ctx, Result result)
      : task_(task_of(ctx, result)),
        method_(choose_method(ctx, task_)),
        weight_shape_(task_.windows.weight_shape()),
        weight_strides_(task_.windows.strides_of(weight_shape_)) {
    const int64_t weight_bytes = product(weight_shape_) * element_bytes(task_.dtype);
    const bool reorders = !is_dense(weight_shape_, weight_strides_);
    if (reorders && result != Result::weight_gradient && ctx.is_constant(kRight)) {
      packed_ = ctx.pack(kRight, "channels last", weight_bytes, [&](TensorView weight, void* to) {
        copy_tensor(cuda::Gpu(ctx), weight, reordered_weight(to));
      });
    } else if (reorders) {
      staged_ = WorkspaceBuffer<>(ctx, weight_bytes);
    }

    if (method_ && method_->workspace_bytes > 0) {
      scratch_ = WorkspaceBuffer<>(ctx, method_->workspace_bytes + cuda::kWorkspaceAlignment);
    }
  }

  void run(KernelContext& ctx) const {
    const cuda::Gpu gpu(ctx);
    cuda::Operands operands{
        .left = ctx.input(kLeft).data(),
        .right = packed_ != nullptr ? packed_ : ctx.input(kRight).data(),
        .bias = task_.epilogue.bias ? ctx.input(kBias).data() : nullptr,
        .residual = task_.epilogue.residual ? ctx.input(kResidual).data() : nullptr,
        .output = ctx.output(0).data(),
        .workspace = cuda::aligned_workspace(scratch_.data(ctx))};

    const TensorView staged = reordered_weight(staged_.data(ctx));
    if (!staged_) {
      enqueue(gpu, operands);
    } else if (task_.result == Result::weight_gradient) {
      operands.output = staged.data();
      enqueue(gpu, operands);
      copy_tensor(gpu, staged, ctx.output(0));
    } else {
      operands.right = staged.data();
      copy_tensor(gpu, ctx.input(kRight), staged);
      enqueue(gpu, operands);
    }
  }

 private:
  [[nodiscard]] TensorView reordered_weight(void* memory) const {
    return {task_.dtype, weight_shape_, weight_strides_, memory};
  }

  void enqueue(const cuda::Gpu& gpu, const cuda::Operands& operands) const {
    if (method_ && method_->accepts(operands)) {
      method_->enqueue(gpu, operands);
    } else {
      direct_method(task_).enqueue(gpu, operands);
    }
  }

  ConvTask task_;
  std::shared_ptr<const cuda::Method> method_;
  Extents weight_shape_;
  Extents weight_strides_;
  const void* packed_ = nullptr;
  WorkspaceBuffer<> staged_;
  WorkspaceBuffer<> scratch_;
};

template <Result kResult>
struct KernelFor : ConvKernel {
  explicit KernelFor(PrepareContext& ctx) : ConvKernel(ctx, kResult) {}
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.emplace_state<Libraries>();

  const KernelOptions options{.dtypes = kFloats};
  plugin.kernel<KernelFor<Result::output>>("conv", "cuda", options);
  plugin.kernel<KernelFor<Result::input_gradient>>("conv_input_gradient", "cuda", options);
  plugin.kernel<KernelFor<Result::weight_gradient>>("conv_weight_gradient", "cuda", options);
}

}  // namespace tenon::nn
