/// What is behind the handles of host.h, and how its functions check their arguments.
#pragma once

#include <tenon/host.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <stop_token>
#include <tenon/tenon.hpp>
#include <utility>

#include "base/raise.hpp"

namespace tenon::detail {

/// Every handle points to one of these. Other languages pass any pointer for any other, so each
/// says what it is.
struct Handle {
  /// "TenonHdl", which other memory is unlikely to start with.
  static constexpr uint64_t kSignature = 0x6c64486e6f6e6554;

  /// Null unless it points to a handle.
  static const Handle* at(const void* pointer) {
    uint64_t found = 0;
    if (pointer != nullptr) {
      std::memcpy(&found, pointer, sizeof(found));
    }
    return found == kSignature ? static_cast<const Handle*>(pointer) : nullptr;
  }

  uint64_t signature = kSignature;

  /// Such as "an array". Its address stands for the kind.
  const char* kind;
  void (*destroy)(Handle* handle);
};

/// The handle `Self`, which holds a `Value`.
template <typename Self, typename Value>
struct Holder : Handle {
  // Handles inherit this, and some of their values can only be moved.
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility,performance-unnecessary-value-param)
  explicit Holder(Value held)
      : Handle{.kind = Self::kKind,
               .destroy = [](Handle* handle) { delete static_cast<Self*>(handle); }},
        value(std::move(held)) {}

  Value value;
};

/// What a handle of the right kind holds. `name` is the argument's.
template <typename Self>
auto& held(Self* handle, const char* name) {
  const Handle* given = Handle::at(handle);
  if (given == nullptr || given->kind != Self::kKind) {
    const char* other = handle == nullptr ? "null" : "no handle";
    reject("'{}' must be {}, but is {}", name, Self::kKind, given != nullptr ? given->kind : other);
  }
  return handle->value;
}

/// An argument that may not be null.
template <typename Pointer>
Pointer required(Pointer pointer, const char* name) {
  if (pointer == nullptr) {
    reject("'{}' is null", name);
  }
  return pointer;
}

/// A list, which may be null only if it is empty.
template <typename Item>
std::span<Item> list_of(Item* items, int64_t count, const char* name) {
  if (count < 0) {
    reject("the count of '{}' is negative", name);
  }
  return {count == 0 ? items : required(items, name), static_cast<size_t>(count)};
}

/// A copy of a caller's struct, from whichever version of the header. Null gives the defaults.
template <typename Struct>
Struct read_options(const Struct* given, const char* name) {
  Struct copy{};
  if (given == nullptr) {
    return copy;
  }

  // A handle's signature would pass for a size beyond any struct's.
  constexpr uint32_t kMostBytes = 4096;
  if (given->struct_size < sizeof(given->struct_size) || given->struct_size > kMostBytes) {
    reject("the struct_size of '{}' is not set", name);
  }

  const std::span bytes(reinterpret_cast<const std::byte*>(given), given->struct_size);
  const size_t known = std::min(bytes.size(), sizeof(Struct));
  if (std::ranges::any_of(bytes.subspan(known),
                          [](std::byte byte) { return byte != std::byte(); })) {
    raise(ErrorCode::unsupported, "'{}' sets a field that only a later Tenon knows", name);
  }
  std::memcpy(&copy, given, known);
  return copy;
}

/// The handle for the exception that is being handled.
TenonError* current_error() noexcept;

/// Runs the body of a function of host.h, from which no exception may escape.
template <typename Body>
TenonError* guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

/// The same, for a function whose result is a new handle for what `make` gives.
template <typename Self, typename Make>
TenonError* give(Self** result, const char* name, const Make& make) noexcept {
  return guard([&] {
    required(result, name);
    *result = new Self(make());
  });
}

Cancellation cancellation_from(const TenonRunOptions* options);

/// Null is the host's.
Device device_named(const Runtime& runtime, const char* name);

DType dtype_from(TenonDType dtype);

/// Gives the caller a handle for each tensor, or else none. `slots` are where they go.
void hand_out(std::span<const Tensor> tensors, std::span<TenonArray** const> slots);

}  // namespace tenon::detail

struct TenonError : tenon::detail::Holder<TenonError, tenon::Error> {
  static constexpr char kKind[] = "an error";
  using Holder::Holder;
};

struct TenonRuntime : tenon::detail::Holder<TenonRuntime, tenon::Runtime> {
  static constexpr char kKind[] = "a runtime";
  using Holder::Holder;
};

struct TenonArray : tenon::detail::Holder<TenonArray, tenon::Tensor> {
  static constexpr char kKind[] = "an array";
  using Holder::Holder;
};

struct TenonFunction : tenon::detail::Holder<TenonFunction, tenon::Function> {
  static constexpr char kKind[] = "a function";
  using Holder::Holder;
};

struct TenonSession : tenon::detail::Holder<TenonSession, tenon::Session> {
  static constexpr char kKind[] = "a session";
  using Holder::Holder;
};

struct TenonStop : tenon::detail::Holder<TenonStop, std::stop_source> {
  static constexpr char kKind[] = "a stop";
  using Holder::Holder;
};
