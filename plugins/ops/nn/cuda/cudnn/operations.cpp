#include "cudnn/operations.hpp"

#include <algorithm>
#include <array>

namespace tenon::nn {
namespace {

using sdk::DType;
using sdk::Extents;

/// The attributes by which each kind of convolution takes its operands.
struct OperationNames {
  cudnnBackendDescriptorType_t type;
  Descriptor::Attribute alpha, beta, convolution, left, right, result;
};

constexpr std::array<OperationNames, 3> kOperationNames = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW},
}};

cudnnDataType_t cudnn_type(DType dtype) {
  if (sdk::kHalves.contains(dtype)) {
    return dtype == DType::float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  }
  return dtype == DType::float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

cudnnDataType_t compute_type(const ConvTask& task) {
  return task.dtype == DType::float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

/// An inner tensor is never stored, and has the type of the arithmetic.
Descriptor describe_tensor(const ConvTask& task, int64_t id, const Extents& shape) {
  const bool is_inner = id >= kFirstInnerId;
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, is_inner ? compute_type(task) : cudnn_type(task.dtype))
      .set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, sdk::Ints(shape))
      .set_all(CUDNN_ATTR_TENSOR_STRIDES, sdk::Ints(task.windows.strides_of(shape)))
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, cuda::kVectorBytes)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_inner)
      .finalize();
}

Descriptor describe_windows(const ConvTask& task) {
  Descriptor windows(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  const auto set_per_axis = [&](Descriptor::Attribute name, int64_t WindowAxis::* member) {
    Extents values;
    for (const WindowAxis& axis : task.windows.axes()) {
      values.push_back(axis.*member);
    }
    windows.set_all(name, sdk::Ints(values));
  };

  windows.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, compute_type(task))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, task.windows.rank);
  set_per_axis(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &WindowAxis::before);
  set_per_axis(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &WindowAxis::after);
  set_per_axis(CUDNN_ATTR_CONVOLUTION_DILATIONS, &WindowAxis::dilation);
  set_per_axis(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &WindowAxis::stride);
  return windows.finalize();
}

Descriptor describe_convolution(const ConvTask& task, const Descriptor& result) {
  const OperationNames& names = kOperationNames.at(static_cast<size_t>(task.result));
  Descriptor operation(names.type);
  operation.set(names.left, describe_tensor(task, kLeftId, task.left_shape()))
      .set(names.right, describe_tensor(task, kRightId, task.right_shape()))
      .set(names.result, result)
      .set(names.convolution, describe_windows(task));

  if (task.dtype == DType::float64) {
    return operation.set(names.alpha, 1.0).set(names.beta, 0.0).finalize();
  }
  return operation.set(names.alpha, 1.0F).set(names.beta, 0.0F).finalize();
}

/// Not yet finalized, so that it can be given a second operand.
Descriptor start_pointwise(cudnnPointwiseMode_t mode, const Descriptor& x, const Descriptor& y) {
  const Descriptor arithmetic = Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                                    .set(CUDNN_ATTR_POINTWISE_MODE, mode)
                                    .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT)
                                    .finalize();
  return Descriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, arithmetic)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0F);
}

Descriptor describe_addition(const Descriptor& x, const Descriptor& addend, float factor,
                             const Descriptor& sum) {
  return start_pointwise(CUDNN_POINTWISE_ADD, x, sum)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, addend)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, factor)
      .finalize();
}

/// Makes the padding symmetric, which most engines need, and tells whether cuDNN then counts the
/// same windows.
bool balance_padding(WindowAxis& axis) {
  axis.after = axis.before;
  const int64_t room = axis.input + (2 * axis.before) - ((axis.size - 1) * axis.dilation) - 1;
  if (axis.output == 1) {
    axis.stride = room + 1;
  }
  return axis.before >= 0 && room >= 0 && (room / axis.stride) + 1 == axis.output;
}

}  // namespace

std::optional<ConvTask> restated_for_cudnn(ConvTask task) {
  constexpr int64_t kHighestRank = 3;

  Windows& windows = task.windows;
  if (windows.rank > kHighestRank || sdk::product(task.left_shape()) == 0 ||
      sdk::product(task.right_shape()) == 0) {
    return std::nullopt;
  }

  if (windows.rank == 1) {
    windows.rank = 2;
    windows.slides[1] = windows.slides[0];
    windows.slides[0] = {};
  }
  for (WindowAxis& axis : std::span(windows.slides).first(windows.rank)) {
    if (WindowAxis balanced = axis; balance_padding(balanced)) {
      axis = balanced;
    } else if (axis.before < 0 || axis.after < 0) {
      return std::nullopt;
    }
  }
  return task;
}

std::vector<Descriptor> plain_operations(const ConvTask& task) {
  return {describe_convolution(task, describe_tensor(task, kResultId, task.result_shape()))};
}

// cuDNN's fused ReLU turns a NaN into 0, so no bound is left to it.
bool is_fusable(const ConvTask& task) {
  return task.dtype != DType::float64 && task.epilogue.bias && !task.epilogue.clips();
}

// The engines that need no compiling match these four operations, in this order.
std::vector<Descriptor> fused_operations(const ConvTask& task) {
  const Extents shape = task.result_shape();
  Extents bias_shape{1, task.windows.filters};
  bias_shape.resize(shape.size(), 1);

  const Descriptor convolved = describe_tensor(task, kFirstInnerId, shape);
  const Descriptor joined = describe_tensor(task, kFirstInnerId + 1, shape);
  const Descriptor biased = describe_tensor(task, kFirstInnerId + 2, shape);

  return {describe_convolution(task, convolved),
          describe_addition(convolved, describe_tensor(task, kResidualId, shape),
                            task.epilogue.residual ? 1 : 0, joined),
          describe_addition(joined, describe_tensor(task, kBiasId, bias_shape), 1, biased),
          start_pointwise(CUDNN_POINTWISE_IDENTITY, biased, describe_tensor(task, kResultId, shape))
              .finalize()};
}

}  // namespace tenon::nn
