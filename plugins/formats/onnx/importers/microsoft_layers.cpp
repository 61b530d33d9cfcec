// ONNX Runtime's activations, and its products and convolutions that end in one.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "importer.hpp"
#include "importers/steps.hpp"
#include "importers/windows.hpp"

namespace tenon::onnx_format {
namespace {

Importer biased_gelu(bool approximate) {
  return [approximate](const ImportNode& node) {
    const Value x = node.input(0);
    node.emit("gelu", {node.input(1) ? node.call("add", {x, node.input(1)}) : x},
              {{"approximate", approximate}});
  };
}

void import_quick_gelu(const ImportNode& node) {
  node.emit_as("Swish", node.inputs(), {{"alpha", node.attr<double>("alpha")}});
}

/// The names of the parameters of an activation that may be fused, in their order in a list.
const std::vector<std::string>& parameters_of(const std::string& activation) {
  static const std::map<std::string, std::vector<std::string>> kActivations = {
      {"Clip", {"min", "max"}},
      {"Elu", {"alpha"}},
      {"HardSigmoid", {"alpha", "beta"}},
      {"HardSwish", {}},
      {"Identity", {}},
      {"LeakyRelu", {"alpha"}},
      {"Relu", {}},
      {"Selu", {"alpha", "gamma"}},
      {"Sigmoid", {}},
      {"Softplus", {}},
      {"Softsign", {}},
      {"Tanh", {}},
      {"ThresholdedRelu", {"alpha"}},
  };
  const auto found = kActivations.find(activation);
  if (found == kActivations.end()) {
    unsupported("unsupported activation '", activation, "'");
  }
  return found->second;
}

std::string fused_activation(const ImportNode& node) {
  const auto name = node.attr<std::string_view>("activation");
  return std::string(name.empty() ? "Identity" : name);
}

void import_fused_conv(const ImportNode& node) {
  Value sums = node.call("conv", {node.input(0), node.input(1), node.input(2)},
                         window_arguments(node, {{"groups", node.attr<int64_t>("group")}}));
  if (node.input(3)) {
    sums = node.call("add", {sums, node.input(3)});
  }

  const std::string activation = fused_activation(node);
  const std::vector<std::string>& names = parameters_of(activation);
  const std::vector<double> numbers = node.reals("activation_params");
  require(names.empty() || numbers.size() == names.size(), "'activation_params' must have length ",
          names.size(), " for ", activation);
  if (activation == "Clip") {
    node.emit_as(activation, {sums, node.number(numbers[0]), node.number(numbers[1])});
    return;
  }

  PlainAttributes attributes;
  for (size_t index = 0; index < names.size(); ++index) {
    attributes[names[index]] = numbers[index];
  }
  node.emit_as(activation, {sums}, attributes);
}

void import_fused_gemm(const ImportNode& node) {
  const Value sums = node.call("onnx.gemm", node.inputs(),
                               {{"alpha", node.attr<double>("alpha")},
                                {"beta", node.attr<double>("beta")},
                                {"transpose_a", node.attr<bool>("transA")},
                                {"transpose_b", node.attr<bool>("transB")}});

  const std::string activation = fused_activation(node);
  PlainAttributes attributes;
  for (const std::string& name : parameters_of(activation)) {
    if (const std::string own_name = "activation_" + name; node.has_attr(own_name.c_str())) {
      attributes[name] = node.attr<double>(own_name.c_str());
    }
  }
  node.emit_as(activation, {sums}, attributes);
}

void import_fused_matmul(const ImportNode& node) {
  const auto factor = [&](size_t index, const char* rows_first, const char* transposed) {
    const Value x = node.input(index);
    if (!node.attr<bool>(rows_first) && !node.attr<bool>(transposed)) {
      return x;
    }
    return node.call(
        "onnx.transpose_factor", {x},
        {{"rows_first", node.attr<bool>(rows_first)}, {"transposed", node.attr<bool>(transposed)}});
  };

  const Values factors = {factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB")};
  if (const auto alpha = node.attr<double>("alpha"); alpha != 1) {
    const Value product =
        node.call("matmul", {numerics::widened(factors[0]), numerics::widened(factors[1])});
    emit_narrowed(node, "multiply", {product, numerics::number_like(product, alpha)});
  } else {
    node.emit("matmul", factors);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMicrosoftDomain)
      .add("BiasGelu", biased_gelu(false), {.inputs = "A:T B:T"})
      .add("FastGelu", biased_gelu(true), {.inputs = "X:T bias?:T"})
      .add("Gelu", biased_gelu(false), {.inputs = "X:T"})
      .add("QuickGelu", import_quick_gelu, {.inputs = "X:T", .attributes = "alpha:float=1.702"})
      .add(
          "FusedConv", import_fused_conv,
          {.inputs = "X:T W:T B?:T Z?:T",
           .attributes = "activation?:string activation_params?:floats auto_pad:string=NOTSET "
                         "dilations?:ints group:int=1 kernel_shape?:ints pads?:ints strides?:ints"})
      .add("FusedGemm", import_fused_gemm,
           {.inputs = "A:T B:T C?:T",
            .attributes = "activation?:string activation_alpha?:float activation_beta?:float "
                          "activation_gamma?:float alpha:float=1 beta:float=1 transA:int=0 "
                          "transB:int=0"})
      .add("FusedMatMul", import_fused_matmul,
           {.inputs = "A:T B:T",
            .attributes = "alpha:float=1 transA:int=0 transB:int=0 transBatchA:int=0 "
                          "transBatchB:int=0"})
      .add("TransposeMatMul", import_fused_matmul,
           {.inputs = "A:T B:T", .attributes = "alpha:float=1 transA:int=0 transB:int=0"});
}

}  // namespace tenon::onnx_format
