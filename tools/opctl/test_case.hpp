/// A case in the layout of ONNX's backend tests: a folder with `model.onnx` and folders
/// `test_data_set_N`, each with the files `input_N.pb` and `output_N.pb`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon::opctl {

enum class CaseStatus : uint8_t { passed, failed, unsupported };

struct CaseResult {
  CaseStatus status = CaseStatus::passed;
  std::string message = {};
};

/// The cases that these folders are or hold, at any depth. A folder with none is an error.
std::vector<std::filesystem::path> find_test_cases(const std::vector<std::string>& folders);

/// Runs each data set of a case, and compares the outputs within ONNX's tolerances.
CaseResult run_test_case(const Runtime& runtime, const std::filesystem::path& folder,
                         const CompileOptions& options);

}  // namespace tenon::opctl
