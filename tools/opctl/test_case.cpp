#include "opctl/test_case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "opctl/disparity.hpp"

namespace tenon::opctl {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModelFile = "model.onnx";

/// Those of ONNX's own test runner.
constexpr double kRelativeTolerance = 1e-3;
constexpr double kBFloat16Tolerance = 0x1p-6;
constexpr double kAbsoluteTolerance = 1e-7;

[[noreturn]] void fail_case(const std::string& message) {
  throw Error(ErrorCode::invalid_input, message);
}

std::vector<Tensor> read_numbered(const Runtime& runtime, const fs::path& folder,
                                  std::string_view stem) {
  std::vector<Tensor> tensors;
  for (fs::path file; fs::exists(file = folder / fmt::format("{}_{}.pb", stem, tensors.size()));) {
    tensors.push_back(runtime.read_tensors(file)[0]);
  }
  return tensors;
}

void compare_output(const std::string& name, const Tensor& actual, const Tensor& expected) {
  const bool is_coarse = expected.dtype() == DType::bfloat16;
  const Allowance allowance{.relative = is_coarse ? kBFloat16Tolerance : kRelativeTolerance,
                            .absolute = kAbsoluteTolerance};
  const Disparity disparity =
      disparity_of(fmt::format("output '{}'", name), actual, expected, allowance);
  if (!disparity.complaint.empty()) {
    fail_case(disparity.complaint);
  }
}

void run_data_set(const Function& function, const fs::path& folder) {
  const Runtime runtime = function.graph().runtime();
  const std::vector<Tensor> outputs = function.run(read_numbered(runtime, folder, "input"));
  const std::vector<Tensor> expected = read_numbered(runtime, folder, "output");
  if (outputs.size() != expected.size()) {
    fail_case(fmt::format("the model has {} outputs, but {} holds {}", outputs.size(),
                          folder.filename().string(), expected.size()));
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    compare_output(function.graph().outputs()[index].name, outputs[index], expected[index]);
  }
}

std::vector<fs::path> data_sets_of(const fs::path& folder) {
  std::vector<fs::path> sets;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && entry.path().filename().string().starts_with("test_data_set_")) {
      sets.push_back(entry.path());
    }
  }
  if (sets.empty()) {
    fail_case("it has no test_data_set_N folder");
  }
  std::ranges::sort(sets);
  return sets;
}

}  // namespace

std::vector<fs::path> find_test_cases(const std::vector<std::string>& folders) {
  std::vector<fs::path> cases;
  for (const std::string& folder : folders) {
    if (!fs::is_directory(folder)) {
      throw Error(ErrorCode::io, fmt::format("'{}' is not a folder", folder));
    }

    const auto known = std::ssize(cases);
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(fs::canonical(folder))) {
      if (entry.path().filename() == kModelFile) {
        cases.push_back(entry.path().parent_path());
      }
    }
    if (std::ssize(cases) == known) {
      fail_case(fmt::format("there is no {} in or below '{}'", kModelFile, folder));
    }
    std::sort(cases.begin() + known, cases.end());
  }
  return cases;
}

CaseResult run_test_case(const Runtime& runtime, const fs::path& folder,
                         const CompileOptions& options) {
  try {
    const Function function = runtime.compile(runtime.read_graph(folder / kModelFile), options);
    for (const fs::path& data_set : data_sets_of(folder)) {
      run_data_set(function, data_set);
    }
    return {};
  } catch (const Error& error) {
    const bool is_unsupported = error.code() == ErrorCode::unsupported;
    return {.status = is_unsupported ? CaseStatus::unsupported : CaseStatus::failed,
            .message = error.what()};
  }
}

}  // namespace tenon::opctl
