#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "compile/schedule.hpp"

namespace tenon::detail {

/// Makes the parts of a schedule, each once, and notes how to make again those that depend on a
/// symbol. Its functions take and give the numbers of parts.
class Fitter {
 public:
  using Id = Schedule::Id;

  /// A call on parts. Its outputs are dense types.
  struct Call {
    const OperatorState* op;
    std::shared_ptr<const AttributeSet> attributes;
    std::vector<Id> inputs;
    std::vector<Id> outputs;
  };

  Fitter(Schedule& schedule, const Cancellation& cancellation)
      : schedule_(schedule), cancellation_(cancellation) {}

  /// As it is for the first shape.
  [[nodiscard]] TensorState& tensor(Id part) const {
    return state_of(schedule_.parts[part].tensor);
  }

  /// Whether it is made anew for each shape; or whether any part of a call is.
  [[nodiscard]] bool varies(Id part) const { return part != Schedule::kNone && varies_[part]; }
  [[nodiscard]] bool varies(const Call& call) const;

  /// A dense tensor of a type. It has no data, unless it is empty.
  Id type(const TenonTensor& symbolic);

  /// The same type with the strides of a tensor that grows along an axis.
  Id growing(Id type, int32_t axis);

  Id constant(Tensor constant);

  /// The integers that a list of sizes stands for.
  Id sizes(const Fact& list);

  /// A constant with its elements, where it is a weight's stand-in.
  Id resident(Id constant);

  /// The type and strides of a constant that is the same for every shape, without its data.
  Id layout(Id constant);

  /// A constant on a device, and dense if that is asked for.
  Id placed(Id constant, DeviceState& device, bool dense);

  /// The first of the consecutive parts of a view's outputs, or nothing if its hook declines. Those
  /// of a constant are constants.
  std::optional<Id> views(const Call& call, bool of_constant);

  /// The first of the `choices` that accepts the call, prepared. A body needs its `group`.
  std::optional<Id> kernel(const Call& call, std::span<const Implementation* const> choices,
                           const std::shared_ptr<const Schedule::Group>& group);

 private:
  /// Gives the first of `count` parts, which `make` fills in unless there are some for this key.
  template <typename Make>
  Id fit(const Digest& key, bool varies, size_t count, Make make);

  Schedule& schedule_;
  const Cancellation& cancellation_;
  std::unordered_map<Digest, Id, Digest::Hash> by_key_;
  std::vector<bool> varies_;
};

}  // namespace tenon::detail
