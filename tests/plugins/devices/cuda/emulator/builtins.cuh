// What NVRTC gives a source for free, written for the CPU. One thread runs at a time, so an atomic
// is plain arithmetic.

#define __CUDACC__
#define __CUDA_ARCH__ 750
#define __global__
#define __device__
#define __launch_bounds__(...)
#define __shared__ static

#define threadIdx emulator::place.thread
#define blockIdx emulator::place.block
#define blockDim emulator::place.threads
#define gridDim emulator::place.blocks

// AddressSanitizer guards the static variables of a template only if they are local to their file.
namespace {

inline void __syncthreads() { emulator::meet_block(); }
inline void __syncwarp() { emulator::meet_warp(0); }
inline void __threadfence_system() {}

/// A lane outside the warp stands for the caller's own.
template <typename T>
T value_of_lane(unsigned mask, T value, unsigned lane) {
  if (mask != ~0U) {
    __builtin_trap();
  }
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  const unsigned long long* all = emulator::meet_warp(bits);
  if (lane < 32) {
    __builtin_memcpy(&value, all + lane, sizeof(T));
  }
  return value;
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int lane) {
  return value_of_lane(mask, value, lane % 32);
}
template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  return value_of_lane(mask, value, emulator::place.lane - distance);
}
template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  return value_of_lane(mask, value, emulator::place.lane + distance);
}
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return value_of_lane(mask, value, emulator::place.lane ^ bits);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const unsigned long long* votes = emulator::meet_warp(vote);
  unsigned result = 0;
  for (int lane = 0; lane < 32; ++lane) {
    result |= unsigned(votes[lane] == 1) << lane;
  }
  return result & mask;
}

template <typename T>
T atomicExch(T* address, T value) {
  const T old = *address;
  *address = value;
  return old;
}
template <typename T>
T atomicAdd(T* address, T value) {
  return atomicExch(address, T(*address + value));
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __umulhi(unsigned x, unsigned y) { return (1ULL * x * y) >> 32; }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __dmul_rn(double x, double y) { return x * y; }
inline double __dsqrt_rn(double x) { return __builtin_sqrt(x); }

template <typename Left, typename Right>
auto min(Left x, Right y) {
  return x < y ? x : y;
}
template <typename Left, typename Right>
auto max(Left x, Right y) {
  return x > y ? x : y;
}

#define UNARY(name)                                             \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name, Narrow, Wide)                                           \
  inline float name(float x, Narrow y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, Wide y) { return __builtin_##name(x, y); }

// clang-format off
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(ceil) UNARY(cos)
UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(log)
UNARY(log1p) UNARY(rint) UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh)
BINARY(copysign, float, double) BINARY(fmax, float, double) BINARY(fmin, float, double)
BINARY(fmod, float, double) BINARY(pow, float, double)
BINARY(frexp, int*, int*) BINARY(ldexp, int, int)

inline float rsqrt(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
// clang-format on

template <typename T>
T parameter_at(const void* address) {
  T parameter;
  __builtin_memcpy(&parameter, address, sizeof(T));
  return parameter;
}

template <auto kKernel, typename Signature = decltype(kKernel)>
struct Exported;

template <auto kKernel, typename... Parameters>
struct Exported<kKernel, void (*)(Parameters...)> {
  static constexpr unsigned long kSizes[] = {sizeof(Parameters)...};

  template <unsigned long... kIndices>
  static void run_thread(void** arguments) {
    kKernel(parameter_at<Parameters>(arguments[kIndices])...);
  }

  static constexpr emulator::Kernel kExport = {
      sizeof...(Parameters), kSizes, run_thread<__integer_pack(sizeof...(Parameters))...>};
};

}  // namespace
