// DFT and STFT, and their windows.

#include <cstdint>
#include <numbers>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

void import_dft(const ImportNode& node) {
  constexpr int kAxisBecameInput = 20;
  const Value axis =
      node.opset() < kAxisBecameInput ? node.integer(node.attr<int64_t>("axis")) : node.input(2);
  node.emit("fft", {node.input(0), node.input(1), axis},
            {{"inverse", node.attr<bool>("inverse")}, {"onesided", node.attr<bool>("onesided")}});
}

Value as_column(const ImportNode& node, Value vector) {
  return node.call("expand_dims", {vector}, {{"axes", {1}}});
}

void import_stft(const ImportNode& node) {
  // A real signal may come without its last axis.
  const Value of_rank_three = node.builder().constant(DType::int64, Extents{0, 0, 0}, nullptr);
  const Value signal = aligned(node, node.input(0), of_rank_three, 0);
  const Value window = node.input(2);
  const auto whole = [&](Value number) { return node.cast(as_scalar(node, number), DType::int64); };
  const Value length = node.input(3)
                           ? whole(node.input(3))
                           : (window ? size_of(node, window, 0) : size_of(node, signal, 1));

  const Value starts = node.call(
      "arange", {node.integer(0), size_of(node, signal, 1) - length + 1, whole(node.input(1))});
  const Value frames = node.call(
      "take", {signal, as_column(node, starts) + counted_to(node, length)}, {{"axis", 1}});
  node.emit("fft", {window ? frames * as_column(node, window) : frames},
            {{"onesided", node.attr<bool>("onesided")}});
}

/// Each window is a polynomial in Hann's, sin(pi * n / period)^2, so that its tails do not cancel.
Importer cosine_window(double constant, double linear, double quadratic) {
  return [=](const ImportNode& node) {
    const Value size = node.cast(as_scalar(node, node.input(0)), DType::int64);
    const Value period = node.cast(node.attr<bool>("periodic") ? size : size - 1, DType::float64);
    const auto real = [&](double number) { return node.builder().scalar(number, DType::float64); };

    // A symmetric window of one point is its own middle.
    const Value places = node.cast(counted_to(node, size), DType::float64);
    const Value from_edge = node.call("minimum", {places, period - places});
    const Value share =
        node.call("where", {node.call("equal", {period, real(0)}), real(0.5), from_edge / period});
    const Value hann = node.call("square", {node.call("sin", {share * std::numbers::pi})});
    node.emit("cast", {constant + (hann * (linear + (hann * quadratic)))},
              {{"dtype", node.attr<DType>("output_datatype")}});
  };
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("BlackmanWindow", cosine_window(0, 0.36, 0.64))
      .add("DFT", import_dft)
      .add("HammingWindow", cosine_window(2.0 / 23, 21.0 / 23, 0))
      .add("HannWindow", cosine_window(0, 1, 0))
      .add("STFT", import_stft);
}

}  // namespace tenon::onnx_format
