/// What differs between the versions of ONNX Runtime. Each is false of 1.26, and true of 1.32.
#pragma once

#include <atomic>
#include <cstring>

namespace tenon::ort {

/// Set by each entry point.
inline std::atomic<const char*> host_version = "";

/// Whether a claimed node is given the values that its subgraphs capture.
inline bool host_hands_over_captures() { return strverscmp(host_version, "1.32") >= 0; }

/// Whether it refuses the type of an output that a node lacks, and does not write out of bounds.
inline bool host_checks_output_index() { return strverscmp(host_version, "1.32") >= 0; }

}  // namespace tenon::ort
