#include "opctl/test_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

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

template <typename T, typename Agree>
void compare_elements(const std::string& name, const std::vector<T>& actual,
                      const std::vector<T>& expected, const Agree& agree) {
  const auto [got, wanted] = std::ranges::mismatch(actual, expected, agree);
  if (got != actual.end()) {
    fail_case(fmt::format("element {} of output '{}' is {}, but should be {}", got - actual.begin(),
                          name, *got, *wanted));
  }
}

void compare_output(const std::string& name, const Tensor& actual, const Tensor& expected) {
  const DType dtype = expected.dtype();
  if (actual.dtype() != dtype || actual.shape() != expected.shape()) {
    fail_case(fmt::format("output '{}' is {} {}, but should be {} {}", name,
                          name_of(actual.dtype()), to_string(actual.shape()), name_of(dtype),
                          to_string(expected.shape())));
  }

  // A double holds every other dtype exactly.
  if (dtype == DType::int64) {
    compare_elements(name, actual.to_vector<int64_t>(), expected.to_vector<int64_t>(),
                     std::equal_to<>());
  } else if (dtype == DType::uint64) {
    compare_elements(name, actual.to_vector<uint64_t>(), expected.to_vector<uint64_t>(),
                     std::equal_to<>());
  } else {
    const double tolerance = dtype == DType::bfloat16 ? kBFloat16Tolerance : kRelativeTolerance;
    compare_elements(
        name, actual.to_doubles(), expected.to_doubles(), [&](double got, double wanted) {
          if (!sdk::kFloats.contains(dtype) || !std::isfinite(wanted)) {
            return got == wanted || (std::isnan(got) && std::isnan(wanted));
          }
          return std::abs(got - wanted) <= kAbsoluteTolerance + (tolerance * std::abs(wanted));
        });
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
