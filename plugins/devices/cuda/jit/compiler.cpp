#include "jit/compiler.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <tenon/sdk/failure.hpp>

#include "prelude_source.hpp"

namespace tenon::cuda {
namespace {

constexpr std::array kOptions = {"--std=c++20", "--device-as-default-execution-space"};

void* open_nvrtc() {
  const std::string name = sdk::to_text("libnvrtc.so.", CUDART_VERSION / 1000);
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    throw sdk::Failure(TENON_DEVICE_ERROR, sdk::to_text("NVRTC cannot be loaded: ", dlerror()));
  }
  return library;
}

// NVRTC is not linked, so that listing devices does not map its hundred megabytes.
struct Nvrtc {
  template <typename Function>
  Function* find(const char* name) const {
    void* address = dlsym(library, name);
    if (address == nullptr) {
      throw sdk::Failure(TENON_DEVICE_ERROR, sdk::to_text("NVRTC has no function ", name));
    }
    return reinterpret_cast<Function*>(address);
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) {
      throw sdk::Failure(TENON_DEVICE_ERROR,
                         sdk::to_text("NVRTC failed: ", nvrtcGetErrorString(result)));
    }
  }

  void* library = open_nvrtc();

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument names a member.
#define TENON_NVRTC_FUNCTION(name) decltype(::name)* name = find<decltype(::name)>(#name)
  TENON_NVRTC_FUNCTION(nvrtcAddNameExpression);
  TENON_NVRTC_FUNCTION(nvrtcCompileProgram);
  TENON_NVRTC_FUNCTION(nvrtcCreateProgram);
  TENON_NVRTC_FUNCTION(nvrtcDestroyProgram);
  TENON_NVRTC_FUNCTION(nvrtcGetCUBIN);
  TENON_NVRTC_FUNCTION(nvrtcGetCUBINSize);
  TENON_NVRTC_FUNCTION(nvrtcGetErrorString);
  TENON_NVRTC_FUNCTION(nvrtcGetLoweredName);
  TENON_NVRTC_FUNCTION(nvrtcGetNumSupportedArchs);
  TENON_NVRTC_FUNCTION(nvrtcGetPTX);
  TENON_NVRTC_FUNCTION(nvrtcGetPTXSize);
  TENON_NVRTC_FUNCTION(nvrtcGetProgramLog);
  TENON_NVRTC_FUNCTION(nvrtcGetProgramLogSize);
  TENON_NVRTC_FUNCTION(nvrtcGetSupportedArchs);
  TENON_NVRTC_FUNCTION(nvrtcVersion);
#undef TENON_NVRTC_FUNCTION
};

const Nvrtc& nvrtc() {
  static const Nvrtc loaded;
  return loaded;
}

struct ProgramDestroyer {
  void operator()(nvrtcProgram program) const { nvrtc().nvrtcDestroyProgram(&program); }
};

// The newest architecture that NVRTC knows and that is not above the GPU's.
int nearest_target(int architecture) {
  int count = 0;
  nvrtc().check(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  nvrtc().check(nvrtc().nvrtcGetSupportedArchs(known.data()));

  const auto above = std::ranges::upper_bound(known, architecture);
  if (above == known.begin()) {
    sdk::unsupported("NVRTC no longer compiles for GPUs of architecture sm_", architecture);
  }
  return *(above - 1);
}

std::string output_of(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t*),
                      nvrtcResult (*read)(nvrtcProgram, char*)) {
  size_t bytes = 0;
  nvrtc().check(measure(program, &bytes));
  std::string output(bytes, '\0');
  nvrtc().check(read(program, output.data()));
  return output;
}

}  // namespace

KernelImage compile(const KernelSource& source, int architecture) {
  const Nvrtc& api = nvrtc();
  const std::string text = sources::prelude + source.text;

  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, text.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<_nvrtcProgram, ProgramDestroyer> owner(program);
  for (const std::string& name : source.names) {
    api.check(api.nvrtcAddNameExpression(program, name.c_str()));
  }

  const int target = nearest_target(architecture);
  const bool native = target == architecture;
  const std::string target_option = sdk::to_text(native ? "-arch=sm_" : "-arch=compute_", target);
  std::vector<const char*> options(kOptions.begin(), kOptions.end());
  options.push_back(target_option.c_str());

  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (result != NVRTC_SUCCESS) {
    const std::string log = output_of(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
    throw sdk::Failure(result == NVRTC_ERROR_COMPILATION ? TENON_PLUGIN_FAULT : TENON_DEVICE_ERROR,
                       "a CUDA kernel does not compile\n" + log);
  }

  KernelImage image;
  image.code = native ? output_of(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)
                      : output_of(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  for (const std::string& name : source.names) {
    const char* symbol = nullptr;
    api.check(api.nvrtcGetLoweredName(program, name.c_str(), &symbol));
    image.symbols.emplace_back(symbol);
  }
  return image;
}

std::string compilation_key(const KernelSource& source, int architecture) {
  int major = 0;
  int minor = 0;
  nvrtc().check(nvrtc().nvrtcVersion(&major, &minor));

  return sdk::to_text("NVRTC ", major, '.', minor, " sm_", architecture, sdk::tuple_text(kOptions),
                      sdk::tuple_text(source.names), '\n', sources::prelude, source.text);
}

}  // namespace tenon::cuda
