// Stands in for NVRTC: the host's compiler makes a library of a source, with AddressSanitizer and a
// check of alignment. That library is the image, which the stand-in for the runtime loads.

#include <dlfcn.h>
#include <nvrtc.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "builtins_source.hpp"
#include "emulator/blocks.hpp"
#include "machine_source.hpp"
#include "stand_in/stand_in.hpp"

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier): NVRTC's handle points to it.
  std::string text;
  std::string name = {};
  std::string log = {};
  std::string image = {};
};

namespace {

constexpr int kArchitecture = 75;
constexpr const char* kSymbol = "emulated_kernel";

/// It runs in the folder of its files, so that ccache sees the same command each time.
constexpr const char* kCommand =
    "cd \"$1\" && { " TENON_COMPILER
    " -std=c++20 -O1 -g1 -fdebug-prefix-map=\"$PWD\"=. -w -fPIC -pipe -fno-exceptions -fwrapv "
    "-fno-strict-aliasing -ffp-contract=off -fsanitize=address,alignment,bounds "
    "-fsanitize-trap=alignment,bounds --param=asan-use-after-return=0 -c kernel.cpp "
    "&& " TENON_LINKER " -shared -o kernel.so kernel.o; } >log 2>&1";

/// A new folder, which a command gets as its argument.
class Workshop {
 public:
  Workshop() : folder_(std::filesystem::temp_directory_path() / "tenon-emulator-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) {
      throw std::runtime_error("the emulator cannot make a folder");
    }
  }
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;

  ~Workshop() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string write(const std::string& name, std::string_view bytes) const {
    std::string path = folder_ + "/" + name;
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(folder_ + "/" + name, std::ios::binary).rdbuf();
    return bytes.str();
  }

  [[nodiscard]] bool run(const char* command) const;

 private:
  std::string folder_;
};

bool Workshop::run(const char* command) const {
  const std::array<const char*, 6> words = {"sh", "-c", command, "sh", folder_.c_str(), nullptr};
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) {
      variables.push_back(*variable);
    }
  }
  variables.push_back(nullptr);

  pid_t child = 0;
  int status = posix_spawn(&child, "/bin/sh", nullptr, nullptr, const_cast<char**>(words.data()),
                           variables.data());
  return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

void replace(std::string& text, std::string_view old, std::string_view replacement) {
  if (const size_t place = text.find(old); place != std::string::npos) {
    text.replace(place, old.size(), replacement);
  }
}

/// Has each shared variable announce itself, on the line of its declaration.
void announce_shared_variables(std::string& text) {
  constexpr std::string_view kKeyword = "__shared__ ";
  for (size_t place = text.find(kKeyword); place != std::string::npos;
       place = text.find(kKeyword, place + 1)) {
    const size_t name_end = text.find_first_of("[;", place);
    const size_t name_start = text.rfind(' ', name_end) + 1;
    const std::string name = text.substr(name_start, name_end - name_start);

    std::ostringstream call;
    call << " emulator::share(&" << name << ", sizeof(" << name << "));";
    text.insert(text.find(';', place) + 1, call.str());
  }
}

/// The source as it is, but for that and for the prelude's two lines of PTX.
std::string source_for_cpu(std::string text, const std::string& name) {
  replace(text, R"(asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)))",
          "bits = emulator::half_from(value)");
  replace(text, R"(asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits)))",
          "value = emulator::from_half(bits)");
  announce_shared_variables(text);

  using namespace tenon::cuda::sources;
  return std::string(machine) + builtins + "namespace {\n" + text +
         "\n}\nextern \"C\" const emulator::Kernel " + kSymbol + " = Exported<&" + name +
         ">::kExport;\n";
}

/// An image is its library's length as a line of text, and then the library.
tenon::test::StandInKernel load(const void* image) {
  char* end = nullptr;
  const size_t bytes = std::strtoul(static_cast<const char*>(image), &end, 10);
  void* library = dlopen(Workshop().write("kernel.so", {end + 1, bytes}).c_str(), RTLD_NOW);
  if (library == nullptr) {
    throw std::runtime_error(dlerror());
  }

  const auto* kernel = static_cast<const emulator::Kernel*>(dlsym(library, kSymbol));
  return {.parameter_sizes = {kernel->parameter_sizes,
                              kernel->parameter_sizes + kernel->parameter_count},
          .run = [kernel](dim3 blocks, dim3 threads, void** arguments) {
            emulator::run_grid(*kernel, {blocks.x, blocks.y, blocks.z},
                               {threads.x, threads.y, threads.z}, arguments);
          }};
}

template <typename T>
nvrtcResult reply(T* place, T value) {
  *place = std::move(value);
  return NVRTC_SUCCESS;
}

nvrtcResult reply_with(char* place, const std::string& bytes) {
  bytes.copy(place, bytes.size());
  return NVRTC_SUCCESS;
}

}  // namespace

/// Turing has no instructions that Tenon's kernels use for tensor cores. Fresh floats are NaNs.
const tenon::test::StandInModel tenon::test::kStandInModel = {.architecture = kArchitecture,
                                                              .multiprocessors = 40,
                                                              .fresh_byte = 0xFF,
                                                              .has_libraries = false,
                                                              .load = load};

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA named them first.

/// Images on disk are known by this, so it changes whenever they would.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  static const size_t kDigest = std::hash<std::string>()(source_for_cpu(kCommand, ""));
  *major = 0;
  return reply(minor, static_cast<int>(kDigest));
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return reply(count, 1); }
nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  return reply(architectures, kArchitecture);
}
const char* nvrtcGetErrorString(nvrtcResult) { return "the emulator cannot do that"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char*, int,
                               const char* const*, const char* const*) {
  return reply(program, new _nvrtcProgram{.text = text});
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

/// A program has one kernel.
nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* name) {
  return program->name.empty() ? reply(&program->name, std::string(name))
                               : NVRTC_ERROR_INVALID_INPUT;
}
nvrtcResult nvrtcGetLoweredName(nvrtcProgram, const char*, const char** symbol) {
  return reply(symbol, kSymbol);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int, const char* const*) {
  const Workshop workshop;
  workshop.write("kernel.cpp", source_for_cpu(program->text, program->name));
  if (!workshop.run(kCommand)) {
    program->log = workshop.read("log");
    return NVRTC_ERROR_COMPILATION;
  }

  const std::string library = workshop.read("kernel.so");
  return reply(&program->image, std::to_string(library.size()) + '\n' + library);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* bytes) {
  return reply(bytes, program->log.size());
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return reply_with(log, program->log);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* bytes) {
  return reply(bytes, program->image.size());
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  return reply_with(image, program->image);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t*) { return NVRTC_ERROR_INVALID_INPUT; }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) { return NVRTC_ERROR_INVALID_INPUT; }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
