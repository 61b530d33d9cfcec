// Elementwise operators, reductions and transforms.

#include <algorithm>
#include <array>
#include <climits>
#include <limits>
#include <utility>

#include "known_values.hpp"
#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

/// Tenon's name and ONNX's, and ONNX's for bools if that differs.
struct Counterpart {
  const char* op;
  const char* type;
  const char* type_for_bools = nullptr;
};

constexpr auto kCounterparts = std::to_array<Counterpart>({
    {"abs", "Abs"},
    {"add", "Add", "Or"},
    {"arccos", "Acos"},
    {"arccosh", "Acosh"},
    {"arcsin", "Asin"},
    {"arcsinh", "Asinh"},
    {"arctan", "Atan"},
    {"arctanh", "Atanh"},
    {"bitwise_and", "BitwiseAnd", "And"},
    {"bitwise_not", "BitwiseNot", "Not"},
    {"bitwise_or", "BitwiseOr", "Or"},
    {"bitwise_xor", "BitwiseXor", "Xor"},
    {"cos", "Cos"},
    {"cosh", "Cosh"},
    {"det", "Det"},
    {"divide", "Div"},
    {"equal", "Equal"},
    {"erf", "Erf"},
    {"exp", "Exp"},
    {"greater", "Greater"},
    {"greater_equal", "GreaterOrEqual"},
    {"isinf", "IsInf"},
    {"isnan", "IsNaN"},
    {"less", "Less"},
    {"less_equal", "LessOrEqual"},
    {"log", "Log"},
    {"logical_and", "And"},
    {"logical_not", "Not"},
    {"logical_or", "Or"},
    {"logical_xor", "Xor"},
    {"matmul", "MatMul"},
    {"maximum", "Max", "Or"},
    {"minimum", "Min", "And"},
    {"multiply", "Mul", "And"},
    {"negative", "Neg"},
    {"power", "Pow"},
    {"reciprocal", "Reciprocal"},
    {"sigmoid", "Sigmoid"},
    {"sign", "Sign"},
    {"sin", "Sin"},
    {"sinh", "Sinh"},
    {"softplus", "Softplus"},
    {"sqrt", "Sqrt"},
    {"subtract", "Sub"},
    {"tan", "Tan"},
    {"tanh", "Tanh"},
    {"where", "Where"},
});

bool is_real(const ExportNode& node) { return kFloats.contains(node.input(0).dtype()); }

/// What a division of floats leaves when it truncates, and where that has rounded the quotient up.
struct Truncation {
  explicit Truncation(ExportNode& node) : rest(node.emit("Mod", node.all_in(), {{"fmod", 1}})) {
    const Name toward_divisor = node.emit("Mul", {rest, node.emit("Sign", {node.in(1)})});
    has_rounded_up = node.emit("Less", {toward_divisor, node.scalar(0, node.output().dtype())});
  }

  Name rest;
  Name has_rounded_up;
};

/// ONNX's integer division truncates, which changes nothing once the remainder is gone. For floats,
/// Floor(Div) would be wrong where the quotient rounds up to a whole number.
void export_floor_divide(ExportNode& node) {
  const auto quotient_without = [&](const Name& rest) {
    return NameList{node.emit("Sub", {node.in(0), rest}), node.in(1)};
  };
  if (!is_real(node)) {
    node.finish("Div", quotient_without(node.emit("Mod", node.all_in())));
    return;
  }

  const DType dtype = node.output().dtype();
  const Truncation truncation(node);
  const Name whole = node.emit("Round", {node.emit("Div", quotient_without(truncation.rest))});
  const Name floored =
      node.emit("Sub", {whole, node.emit("Cast", {truncation.has_rounded_up}, {{"to", dtype}})});
  node.finish("Where", {node.emit("Equal", {node.in(1), node.scalar(0, dtype)}),
                        node.emit("Div", node.all_in()), floored});
}

void export_remainder(ExportNode& node) {
  if (!is_real(node)) {
    node.finish("Mod", node.all_in());
    return;
  }

  const Truncation truncation(node);
  node.finish("Where", {truncation.has_rounded_up, node.emit("Add", {truncation.rest, node.in(1)}),
                        truncation.rest});
}

/// Tenon saturates a float that an integer cannot hold, which ONNX leaves undefined. Quantisation
/// relies on that, so it is written out for the narrow integers.
void export_cast(ExportNode& node) {
  constexpr DTypeSet kNarrow = DType::int8 | DType::uint8 | DType::int16 | DType::uint16;
  const DType dtype = node.output().dtype();
  Name x = node.in(0);
  if (is_real(node) && kNarrow.contains(dtype)) {
    visit_dtype<kNarrow>(dtype, [&]<typename T>() {
      const DType wide = promote(node.input(0).dtype(), DType::float32);
      x = node.emit("Clip", {node.in_as(0, wide), node.scalar(std::numeric_limits<T>::min(), wide),
                             node.scalar(std::numeric_limits<T>::max(), wide)});
    });
  }
  node.finish("Cast", {x}, {{"to", dtype}});
}

/// Opset 20 shifts only unsigned integers, and by less than their width.
Name logical_shift(ExportNode& node, const Name& x, const char* direction) {
  const DType dtype = node.output().dtype();
  const auto* unsigned_dtype = std::ranges::find_if(kDTypes, [dtype](DType other) {
    return kUnsigned.contains(other) && element_bytes(other) == element_bytes(dtype);
  });

  const Name count = node.in_as(1, *unsigned_dtype);
  const Name bits = node.emit("Cast", {x}, {{"to", *unsigned_dtype}});
  const Name shifted = node.emit("BitShift", {bits, count}, {{"direction", direction}});
  const Name width =
      node.scalar(static_cast<double>(CHAR_BIT * element_bytes(dtype)), *unsigned_dtype);
  return node.emit("Where", {node.emit("Less", {count, width}),
                             node.emit("Cast", {shifted}, {{"to", dtype}}), node.scalar(0, dtype)});
}

/// A negative number is inverted before and after, so that ones come in.
void export_right_shift(ExportNode& node) {
  const DType dtype = node.output().dtype();
  if (!kSigned.contains(dtype)) {
    node.finish("Identity", {logical_shift(node, node.in(0), "RIGHT")});
    return;
  }

  const Name sign = node.emit("Clip", {node.in(0), node.scalar(-1, dtype), node.scalar(0, dtype)});
  const Name plain = node.emit("BitwiseXor", {node.in(0), sign});
  node.finish("BitwiseXor", {logical_shift(node, plain, "RIGHT"), sign});
}

void export_relu(ExportNode& node) {
  if (is_real(node)) {
    node.finish("Relu", node.all_in());
  } else {
    node.finish("Max", {node.in(0), node.scalar(0, node.output().dtype())});
  }
}

void export_fft(ExportNode& node) {
  node.finish("DFT",
              {node.in(0), node.in_as_scalar(1, DType::int64), node.in_as_scalar(2, DType::int64)},
              node.arguments());
}

void export_clip(ExportNode& node) {
  if (is_scalar(node.input(1)) && is_scalar(node.input(2))) {
    node.finish("Clip", node.all_in());
  } else {
    node.finish("Min", {node.emit("Max", {node.in(0), node.in(1)}), node.in(2)});
  }
}

/// Absent axes mean all of them, and an empty list none.
Arguments reduction_arguments(const ExportNode& node) {
  return {{"keepdims", node.attr<bool>("keepdims")}, {"noop_with_empty_axes", bool{node.input(1)}}};
}

void export_reduction(ExportNode& node, const char* type, const char* with_initial) {
  const NameList inputs = {node.in_as(0, node.output().dtype()), node.in_as_list(1)};
  if (node.input(2)) {
    node.finish(with_initial, {node.emit(type, inputs, reduction_arguments(node)), node.in(2)});
  } else {
    node.finish(type, inputs, reduction_arguments(node));
  }
}

/// Counts the elements that are, or are not, true.
Name count_flags(ExportNode& node, bool flag) {
  const Name flags = node.in_as(0, DType::boolean);
  const Name ones =
      node.emit("Cast", {flag ? flags : node.emit("Not", {flags})}, {{"to", DType::int64}});
  return node.emit("ReduceSum", {ones, node.in_as_list(1)}, reduction_arguments(node));
}

void export_place_of_extreme(ExportNode& node, const char* type) {
  const bool keeps_axes = node.attr<bool>("keepdims");
  if (node.has_attr("axis")) {
    node.finish(type, {node.in(0)},
                {{"axis", node.attr<int64_t>("axis")}, {"keepdims", keeps_axes}});
    return;
  }

  const Name flat = node.flattened(node.in(0));
  const Name ones =
      node.integers(Shape::filled(keeps_axes ? node.input(0).rank() : 0, 1).extents());
  node.finish("Reshape", {node.emit(type, {flat}), ones});
}

void add_reduction_exporters(Exporters& exporters) {
  exporters["sum"] = [](ExportNode& node) { export_reduction(node, "ReduceSum", ""); };
  exporters["mean"] = [](ExportNode& node) { export_reduction(node, "ReduceMean", ""); };
  exporters["prod"] = [](ExportNode& node) { export_reduction(node, "ReduceProd", ""); };
  exporters["max"] = [](ExportNode& node) { export_reduction(node, "ReduceMax", "Max"); };
  exporters["min"] = [](ExportNode& node) { export_reduction(node, "ReduceMin", "Min"); };
  exporters["argmax"] = [](ExportNode& node) { export_place_of_extreme(node, "ArgMax"); };
  exporters["argmin"] = [](ExportNode& node) { export_place_of_extreme(node, "ArgMin"); };
  exporters["any"] = [](ExportNode& node) {
    node.finish("Greater", {count_flags(node, true), node.scalar(0, DType::int64)});
  };
  exporters["all"] = [](ExportNode& node) {
    node.finish("Equal", {count_flags(node, false), node.scalar(0, DType::int64)});
  };
  exporters["cumsum"] = [](ExportNode& node) {
    const Name axis = node.scalar(static_cast<double>(node.attr<int64_t>("axis")), DType::int64);
    node.finish("CumSum", {node.in_as(0, node.output().dtype()), axis});
  };
  exporters["topk"] = [](ExportNode& node) {
    node.finish("TopK", {node.in(0), node.in_as_list(1)},
                {{"axis", node.attr<int64_t>("axis")}, {"largest", node.attr<bool>("largest")}});
  };
}

}  // namespace

void add_arithmetic_exporters(Exporters& exporters) {
  for (const Counterpart& row : kCounterparts) {
    exporters[row.op] = [row](ExportNode& node) {
      const bool has_bools =
          row.type_for_bools != nullptr && node.output().dtype() == DType::boolean;
      node.finish(has_bools ? row.type_for_bools : row.type, node.all_in());
    };
  }
  for (const auto& [op, type] :
       {std::pair{"ceil", "Ceil"}, {"floor", "Floor"}, {"round", "Round"}}) {
    exporters[op] = [type](ExportNode& node) {
      node.finish(is_real(node) ? type : "Identity", node.all_in());
    };
  }

  exporters["floor_divide"] = export_floor_divide;
  exporters["remainder"] = export_remainder;
  exporters["clip"] = export_clip;
  exporters["relu"] = export_relu;
  exporters["fft"] = export_fft;
  exporters["left_shift"] = [](ExportNode& node) {
    node.finish("Identity", {logical_shift(node, node.in(0), "LEFT")});
  };
  exporters["right_shift"] = export_right_shift;
  exporters["fmod"] = [](ExportNode& node) { node.finish("Mod", node.all_in(), {{"fmod", 1}}); };
  exporters["square"] = [](ExportNode& node) { node.finish("Mul", {node.in(0), node.in(0)}); };
  exporters["not_equal"] = [](ExportNode& node) {
    node.finish("Not", {node.emit("Equal", node.all_in())});
  };
  exporters["cast"] = export_cast;
  exporters["gelu"] = [](ExportNode& node) {
    node.finish("Gelu", node.all_in(),
                {{"approximate", node.attr<bool>("approximate") ? "tanh" : "none"}});
  };
  add_reduction_exporters(exporters);
}

}  // namespace tenon::onnx_format
