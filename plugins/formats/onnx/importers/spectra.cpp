// DFT and STFT.

#include <cstdint>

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
  const Value signal = node.input(0);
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

}  // namespace

TENON_REGISTER(plugin) { Importers::of(plugin).add("DFT", import_dft).add("STFT", import_stft); }

}  // namespace tenon::onnx_format
