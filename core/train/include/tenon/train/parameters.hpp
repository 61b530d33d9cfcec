/// The named state of a model. A collection, and all that comes from it, is for one thread.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tenon/core/function.hpp>
#include <tenon/train/autograd.hpp>
#include <tenon/train/initializers.hpp>
#include <utility>
#include <vector>

namespace tenon {

namespace train {
class ModelState;
struct Store;
struct Stored;
}  // namespace train

/// A parameter's shape as it may be typed: `1` is (1,), `{}` is (), and `{8, "?"}` leaves a size to
/// inference.
class DeclaredShape : public PartialShape {
 public:
  DeclaredShape() = default;
  DeclaredShape(std::initializer_list<Size> sizes) : PartialShape(sizes) {}
  DeclaredShape(PartialShape shape) : PartialShape(std::move(shape)) {}
  DeclaredShape(const Shape& shape) : PartialShape(shape) {}

  template <std::integral Integer>
  DeclaredShape(Integer size) : PartialShape(Shape(static_cast<int64_t>(size))) {}
};

/// What is left out takes its default in a new parameter, and stays as it is in an old one.
struct ParameterOptions {
  /// By default float32.
  std::optional<DType> dtype = std::nullopt;

  /// By default `fan_in()` for floats of rank 2 or more, and otherwise zeros.
  Initializer initializer = nullptr;

  /// By default `write` for floats, and otherwise `none`.
  std::optional<GradRequest> request = std::nullopt;

  /// By default the collection's.
  std::optional<Device> device = std::nullopt;
};

/// A shared handle to one parameter of a collection.
class Parameter {
 public:
  /// With every scope, as in "encoder.dense.weight".
  [[nodiscard]] const std::string& name() const;

  [[nodiscard]] PartialShape shape() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Device device() const;
  [[nodiscard]] GradRequest request() const;
  [[nodiscard]] bool is_initialized() const;

  /// A variable, unless the request is `none`. It is initialised on first use, which needs its
  /// shape. While the collection traces a model it is symbolic.
  [[nodiscard]] Tensor value() const;

  [[nodiscard]] Tensor grad() const;

  /// Makes a tensor of its dtype and shape its value, without a copy if that is on its device. Both
  /// this and `set_request` start the gradient again at zero.
  void set(const Tensor& value) const;
  void set_request(GradRequest request) const;

 private:
  friend class Parameters;

  Parameter(std::shared_ptr<train::Store> store, train::Stored& stored)
      : store_(std::move(store)), stored_(&stored) {}

  std::shared_ptr<train::Store> store_;
  train::Stored* stored_;
};

/// Code that maps tensors to tensors, and may declare, read and set parameters on the way.
using Model = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// What `Parameters::compile` gives. It serves as a `Model`, and its copies share their traces.
class CompiledModel {
 public:
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs,
                                 const Cancellation& cancellation = {}) const;

 private:
  friend class Parameters;

  explicit CompiledModel(std::shared_ptr<train::ModelState> state) : state_(std::move(state)) {}

  std::shared_ptr<train::ModelState> state_;
};

/// A collection of parameters, or one scope of it. Copies share them.
class Parameters {
 public:
  /// A parameter's first value follows from the seed and its name alone.
  explicit Parameters(const Device& device, int64_t seed = 0);

  /// The parameters whose names start with `name` and a dot.
  [[nodiscard]] Parameters scope(std::string_view name) const;

  /// Creates a parameter, or finds one, which must then agree with the shape and options.
  Parameter get(std::string_view name, const DeclaredShape& shape,
                const ParameterOptions& options = {}) const;

  /// Throws if there is none of that name.
  [[nodiscard]] Parameter at(std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const;

  /// Those of this scope and the scopes within it, in the order of their creation.
  [[nodiscard]] std::vector<Parameter> all() const;

  /// Gives a value to each that has none. It lists those whose shape is not known.
  void initialize() const;

  void zero_grad() const;

  /// Traces a model on the dtypes and shapes of `inputs`, and fills in the sizes that follow.
  void infer(const Model& model, const std::vector<Tensor>& inputs) const;

  /// A model that does the same as one function. The first call with a set of input shapes traces
  /// it, and fills in unknown sizes. Each call reads the collection's values, and stores what the
  /// model sets, but only if it succeeds. Gradients and other tensors do not carry over, but
  /// it is traced again if a variable or another collection's parameter that it read has changed.
  /// Within a `Recording` the model runs uncompiled, so that its calls are recorded.
  [[nodiscard]] CompiledModel compile(Model model, CompileOptions options = {}) const;

  /// The values, by their names within this scope.
  [[nodiscard]] NamedTensors values() const;

  /// Sets them all, or none: the error lists each name that is missing, extra or mismatched.
  void set_values(const NamedTensors& values) const;

  /// The same two with a file, such as "model.safetensors". A failure leaves an old file whole.
  void save(const std::filesystem::path& file) const;
  void load(const std::filesystem::path& file) const;

 private:
  std::shared_ptr<train::Store> store_;

  /// Empty, or ending in a dot.
  std::string prefix_;
};

/// A table with a line for each parameter.
std::string to_string(const Parameters& parameters);
std::ostream& operator<<(std::ostream& stream, const Parameters& parameters);

}  // namespace tenon
