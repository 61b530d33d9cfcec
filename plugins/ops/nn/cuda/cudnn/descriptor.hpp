#pragma once

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace tenon::nn {

/// Ends the callback unless a call to cuDNN succeeded.
void check_cudnn(cudnnStatus_t status);

/// An object of cuDNN's graph API: it is given attributes, finalized, and then only read. Copies
/// share it, and it keeps the descriptors that it refers to.
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <typename T>
  Descriptor& set(Attribute name, const T& value) {
    return set_all(name, std::span(&value, 1));
  }

  template <typename T>
  Descriptor& set_all(Attribute name, std::span<const T> values) {
    return set_raw(name, type_of<T>(), std::ssize(values), static_cast<const void*>(values.data()));
  }

  Descriptor& set_all(Attribute name, std::span<const Descriptor> parts);

  Descriptor& finalize();

  /// For a descriptor that cuDNN may not support.
  [[nodiscard]] bool try_finalize();

  /// Up to `most` values of an attribute.
  template <typename T>
  [[nodiscard]] std::vector<T> get(Attribute name, int64_t most = 1) const {
    std::vector<T> values(most);
    values.resize(get_raw(name, type_of<T>(), most, values.data()));
    return values;
  }

  /// The same, for descriptors of a type.
  [[nodiscard]] std::vector<Descriptor> get_parts(Attribute name, cudnnBackendDescriptorType_t type,
                                                  int64_t most = 1) const;

  [[nodiscard]] cudnnBackendDescriptor_t raw() const;

 private:
  struct State;

  static constexpr auto tag(const int64_t*) { return CUDNN_TYPE_INT64; }
  static constexpr auto tag(const bool*) { return CUDNN_TYPE_BOOLEAN; }
  static constexpr auto tag(const float*) { return CUDNN_TYPE_FLOAT; }
  static constexpr auto tag(const double*) { return CUDNN_TYPE_DOUBLE; }
  static constexpr auto tag(const void* const*) { return CUDNN_TYPE_VOID_PTR; }
  static constexpr auto tag(const cudnnHandle_t*) { return CUDNN_TYPE_HANDLE; }
  static constexpr auto tag(const cudnnDataType_t*) { return CUDNN_TYPE_DATA_TYPE; }
  static constexpr auto tag(const cudnnConvolutionMode_t*) { return CUDNN_TYPE_CONVOLUTION_MODE; }
  static constexpr auto tag(const cudnnPointwiseMode_t*) { return CUDNN_TYPE_POINTWISE_MODE; }
  static constexpr auto tag(const cudnnBackendHeurMode_t*) { return CUDNN_TYPE_HEUR_MODE; }
  static constexpr auto tag(const cudnnBackendNumericalNote_t*) {
    return CUDNN_TYPE_NUMERICAL_NOTE;
  }
  static constexpr auto tag(const cudnnBackendBehaviorNote_t*) { return CUDNN_TYPE_BEHAVIOR_NOTE; }

  template <typename T>
  static constexpr cudnnBackendAttributeType_t type_of() {
    return tag(static_cast<const T*>(nullptr));
  }

  Descriptor& set_raw(Attribute name, cudnnBackendAttributeType_t type, int64_t count,
                      const void* values);
  int64_t get_raw(Attribute name, cudnnBackendAttributeType_t type, int64_t most,
                  void* values) const;

  std::shared_ptr<State> state_;
};

}  // namespace tenon::nn
