// What precedes every source that the CUDA device compiles. It includes nothing, so that compiling
// is quick and needs no toolkit headers. Functions are for the device unless they say otherwise.

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;

constexpr int kWarpThreads = 32;
constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

/// IEEE binary16, as storage. Arithmetic goes through float.
struct Float16 {
  uint16_t bits;

  Float16() = default;
  explicit Float16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }

  operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

/// The upper half of a float, as storage. Arithmetic goes through float.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  explicit BFloat16(float value) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const uint32_t word = __float_as_uint(value);
    bits = value != value ? 0x7FFFU : (word + 0x7FFFU + ((word >> 16) & 1U)) >> 16;
#endif
  }

  operator float() const { return __uint_as_float(uint32_t{bits} << 16); }
};

template <typename Left, typename Right>
constexpr bool kIsSame = false;
template <typename T>
constexpr bool kIsSame<T, T> = true;

template <bool kFirst, typename First, typename Second>
struct Choice {
  using Type = First;
};
template <typename First, typename Second>
struct Choice<false, First, Second> {
  using Type = Second;
};

/// `kFirst ? First : Second`, for types.
template <bool kFirst, typename First, typename Second>
using Either = typename Choice<kFirst, First, Second>::Type;

template <typename T>
constexpr bool kIsHalf = kIsSame<T, Float16> || kIsSame<T, BFloat16>;
template <typename T>
constexpr bool kIsFloat = kIsHalf<T> || kIsSame<T, float> || kIsSame<T, double>;

/// The type in which arithmetic on `T` is done: float for the 16-bit floats, and otherwise `T`.
template <typename T>
using Widened = Either<kIsHalf<T>, float, T>;

template <typename T>
constexpr bool kIsSigned = Widened<T>(-1) < Widened<T>(0);

/// The type in which arithmetic on `T` wraps around, instead of overflowing.
template <typename T>
using Wrapping = Either<kIsFloat<T>, Widened<T>, Either<sizeof(T) == 8, uint64_t, uint32_t>>;

/// The greatest and least value of a type other than a half: for floats, the infinities.
template <typename T>
T highest() {
  if constexpr (kIsFloat<T>) {
    return __uint_as_float(0x7F800000U);
  } else {
    return T(~uint64_t{0} >> (64 - (8 * sizeof(T)) + kIsSigned<T>));
  }
}

template <typename T>
T lowest() {
  if constexpr (kIsFloat<T>) {
    return -highest<T>();
  } else {
    return kIsSigned<T> ? T(-1 - highest<T>()) : T(0);
  }
}

template <typename T>
bool is_nan(T value) {
  return value != value;
}

/// The greater and the lesser of two numbers, or NaN if either is.
template <typename T>
T greater_of(T x, T y) {
  return x > y || is_nan(x) ? x : y;
}

template <typename T>
T lesser_of(T x, T y) {
  return x < y || is_nan(x) ? x : y;
}

/// A sum of many floats, with what its additions have rounded away.
template <typename Real>
struct LongSum {
  Real high;
  Real low;

  LongSum operator+(LongSum other) const {
    const Real sum = high + other.high;
    const Real share = sum - high;
    return {sum, low + other.low + ((high - (sum - share)) + (other.high - share))};
  }

  LongSum operator+(Real term) const { return *this + LongSum{term, 0}; }
  Real value() const { return fabs(low) < highest<Real>() ? high + low : high; }
};

/// Converts as `cast` does: from a float to an integer it truncates and saturates, and NaN gives 0.
template <typename To, typename From>
To convert(From value) {
  const Widened<From> wide = value;
  if constexpr (kIsFloat<From> && !kIsFloat<To> && !kIsSame<To, bool>) {
    if (wide >= Widened<From>(highest<To>())) {
      return highest<To>();
    }
    if (wide <= Widened<From>(lowest<To>())) {
      return lowest<To>();
    }
    return is_nan(wide) ? To(0) : To(wide);
  } else {
    return To(Widened<To>(wide));
  }
}

/// A string attribute of an elementwise operator, to compare with a literal.
struct Text {
  const char* characters;

  constexpr bool operator==(const char* other) const {
    int index = 0;
    while (characters[index] != 0 && characters[index] == other[index]) {
      ++index;
    }
    return characters[index] == other[index];
  }
};

template <typename T, int kCount>
struct Array {
  T items[kCount];

  T& operator[](int index) { return items[index]; }
  const T& operator[](int index) const { return items[index]; }
};

/// Neighbouring elements that are loaded or stored at once, 16 bytes at a time.
template <typename T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack : Array<T, kCount> {};

/// `address` must be aligned as the pack is.
template <int kCount, typename T>
Pack<T, kCount> load_pack(const T* address) {
  return *reinterpret_cast<const Pack<T, kCount>*>(address);
}

template <typename T, int kCount>
void store_pack(T* address, const Pack<T, kCount>& pack) {
  *reinterpret_cast<Pack<T, kCount>*>(address) = pack;
}

/// A loop over items starts at `grid_start` and steps by `grid_stride`.
template <typename Index = int64_t>
Index grid_start() {
  return (Index(blockIdx.x) * Index(blockDim.x)) + Index(threadIdx.x);
}

template <typename Index = int64_t>
Index grid_stride() {
  return Index(gridDim.x) * Index(blockDim.x);
}

/// Turns an element's place in row-major order into an offset for each of several operands.
template <typename IndexType, int kOperands, int kCapacity>
struct Walk {
  using Index = IndexType;

  struct Axis {
    int64_t size;
    uint32_t multiplier;
    uint32_t shift;
    int64_t strides[kOperands];

    Index divide(Index place) const {
      if constexpr (sizeof(Index) == 4) {
        return (__umulhi(place, multiplier) + place) >> shift;
      } else {
        return place / size;
      }
    }
  };

  int64_t count;
  int64_t rank;
  Axis axes[kCapacity];  // The innermost comes first.

  Array<Index, kOperands> offsets(Index place) const {
    Array<Index, kOperands> result = {};
#pragma unroll
    for (int axis = 0; axis < kCapacity; ++axis) {
      const bool outermost = axis + 1 == kCapacity || axis + 1 == int(rank);
      const Index rest = outermost ? 0 : axes[axis].divide(place);
      const Index index = place - (rest * Index(axes[axis].size));
#pragma unroll
      for (int operand = 0; operand < kOperands; ++operand) {
        result[operand] += index * Index(axes[axis].strides[operand]);
      }
      if (outermost) {
        break;
      }
      place = rest;
    }
    return result;
  }
};

/// What the first thread to find bad input tells the host, in the host's memory.
struct FaultReport {
  int64_t numbers[2];
  char message[236];
  uint32_t filled;
};

struct Faults {
  FaultReport* report;
  uint32_t claimed;
};

/// Fails the next synchronization or copy to the host. Each "{}" in `message` stands for a number.
/// The kernel goes on, and must still keep within its tensors.
inline void report_fault(Faults* faults, const char* message, int64_t first, int64_t second) {
  if (atomicExch(&faults->claimed, 1U) != 0) {
    return;
  }

  FaultReport& report = *faults->report;
  report.numbers[0] = first;
  report.numbers[1] = second;
  int length = 0;
#pragma unroll 1
  for (; message[length] != 0 && length + 1 < int(sizeof(report.message)); ++length) {
    report.message[length] = message[length];
  }
  report.message[length] = 0;

  __threadfence_system();
  report.filled = 1;
}
