#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tenon/core/function.hpp>
#include <tenon/core/graph.hpp>
#include <tenon/core/operator.hpp>
#include <tenon/core/runtime_options.hpp>
#include <tenon/core/tensor.hpp>
#include <vector>

namespace tenon {

namespace detail {
class RuntimeState;
}

/// A library that was found or named.
struct PluginInfo {
  enum class Status : uint8_t { loaded, deferred, refused };

  std::filesystem::path path;
  std::string name;
  std::string version;
  Status status = Status::refused;

  /// What it waits for, or why it was refused.
  std::string reason;

  /// The plugins whose operators it calls.
  std::vector<std::string> uses = {};
};

std::string_view name_of(PluginInfo::Status status);

/// A kind of device.
struct DeviceInfo {
  std::string name;
  std::string plugin;

  /// How many there are. If none, `reason` says why.
  int count = 0;
  std::string reason;
};

/// How a graph is read.
struct ReadOptions {
  /// A second file that holds the parameters, for formats that keep them apart.
  std::filesystem::path parameters = {};

  /// Maps weights from their files instead of copying them, which saves time and memory. As with a
  /// shared library, a file must then not be written to or cut while the graph, or anything made
  /// from it, lives. Deleting it, or renaming another over it, is safe.
  bool map_weights = false;

  /// With `map_weights`, chooses which of a model's files are mapped. By default all are.
  std::function<bool(const std::filesystem::path&)> may_map = {};

  /// It is heeded between nodes and between weights.
  Cancellation cancellation = {};
};

/// The plugins, operators and devices of a host. Copies share them, and every function may be
/// called from many threads at once.
class Runtime {
 public:
  Runtime();
  explicit Runtime(RuntimeOptions options);

  Runtime(const Runtime& other);
  Runtime& operator=(const Runtime& other);
  ~Runtime();

  /// Loads a plugin, or throws the reason why it is refused. Loading one twice does nothing.
  PluginInfo load(const std::filesystem::path& library) const;

  /// Opens every deferred plugin, apart from those that need a device which is not there.
  void load_deferred() const;

  [[nodiscard]] std::vector<PluginInfo> plugins() const;

  /// Opens the plugins that provide devices, to ask each how many it has.
  [[nodiscard]] std::vector<DeviceInfo> devices() const;

  /// A device by name, such as "cuda" or "cuda:1". With a `stream` of the host's own, its work goes
  /// there; the stream must outlive the runtime.
  [[nodiscard]] Device device(std::string_view name, void* stream = nullptr) const;

  /// Every version of every operator of the opened plugins, by name.
  [[nodiscard]] std::vector<Operator> operators() const;

  /// The kernels and bodies of the opened plugins, even those whose operator or device is missing.
  [[nodiscard]] std::vector<KernelInfo> kernels() const;

  /// Their rewrites. One that matches by trait comes once for each operator that has it.
  [[nodiscard]] std::vector<RewriteInfo> rewrites() const;

  /// The highest version of an operator, or the highest not above `version`. Where there is none,
  /// `op` throws, and suggests a similar name.
  [[nodiscard]] std::optional<Operator> find_op(std::string_view name, int version = 0) const;
  [[nodiscard]] Operator op(std::string_view name, int version = 0) const;

  /// Calls an operator by name, for its first output. `op(name)` gives them all.
  Tensor call(std::string_view name, const std::vector<Tensor>& inputs,
              const Attributes& attributes = {}, const CallOptions& options = {}) const;

  /// A tensor of rank 0 on the default device.
  template <Element T>
  [[nodiscard]] Tensor tensor(T value) const {
    return Tensor::copy_of(*this, dtype_of<T>(), {}, &value);
  }

  /// A tensor of these elements in row-major order. Without a shape it is a vector.
  template <Element T>
  [[nodiscard]] Tensor tensor(std::span<const T> elements) const {
    return tensor_of(dtype_of<T>(), elements.data(), elements.size(), std::nullopt);
  }

  template <Element T>
  [[nodiscard]] Tensor tensor(std::span<const T> elements, const Shape& shape) const {
    return tensor_of(dtype_of<T>(), elements.data(), elements.size(), shape);
  }

  template <Element T>
  [[nodiscard]] Tensor tensor(std::initializer_list<T> elements) const {
    return tensor_of(dtype_of<T>(), elements.begin(), elements.size(), std::nullopt);
  }

  template <Element T>
  [[nodiscard]] Tensor tensor(std::initializer_list<T> elements, const Shape& shape) const {
    return tensor_of(dtype_of<T>(), elements.begin(), elements.size(), shape);
  }

  /// Reads a model, in the format that its signature or else its extension tells.
  [[nodiscard]] Graph read_graph(const std::filesystem::path& file,
                                 const ReadOptions& options = {}) const;

  /// Reads a model from memory, with the bytes of its `parameters` if its format keeps them apart.
  /// `name` is for messages, and may end in an extension.
  [[nodiscard]] Graph read_graph(std::span<const std::byte> bytes, const std::string& name,
                                 std::span<const std::byte> parameters = {}) const;

  /// Reads every member that a tensor can hold. Asking the result for another is an error.
  [[nodiscard]] NamedTensors read_tensors(const std::filesystem::path& file) const;
  [[nodiscard]] NamedTensors read_tensors(std::span<const std::byte> bytes,
                                          const std::string& name) const;

  /// Writes tensors in the format of the file's extension. A failure leaves an old file whole.
  void write_tensors(const std::filesystem::path& file, const NamedTensors& tensors) const;

  /// The same for a model. An operator that the format lacks is written as its decomposition.
  void write_graph(const std::filesystem::path& file, const Graph& graph) const;

  /// Makes a graph ready to run. Plans are made when the input shapes are known.
  [[nodiscard]] Function compile(const Graph& graph, const CompileOptions& options = {}) const;

  /// Gives the devices' cached memory back to the system.
  void trim() const;

 private:
  friend struct detail::Access;

  explicit Runtime(detail::RuntimeState& state);

  [[nodiscard]] Tensor tensor_of(DType dtype, const void* elements, size_t count,
                                 const std::optional<Shape>& shape) const;

  detail::RuntimeState* state_;
};

}  // namespace tenon
