#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "compile/variation.hpp"
#include "dims/dim_store.hpp"
#include "infer/fact.hpp"

namespace tenon::detail {

/// What each symbol stands for, for one set of input shapes.
using Numbers = std::unordered_map<TenonDim, int64_t>;

/// A call as its hooks see it.
struct HookCall {
  const OperatorState* op;
  std::shared_ptr<const AttributeSet> attributes;
  size_t output_count;

  struct Input {
    Fact fact;

    /// Of a constant that the hook may read: dense, and in the host's memory.
    Tensor elements = {};
  };
  std::vector<std::optional<Input>> inputs = {};

  /// Whether sizes and constants alone determine its results, whose elements are then followed.
  bool follows_sizes = false;
};

/// The symbolic sizes of a program, and all that it assumes of them.
///
/// A program is made while the numbers of one shape are at hand, and it assumes freely from those:
/// that two sizes which are equal now always are, and that a size of 0 or 1 stays so. Nothing is
/// proved. Instead every distinct call that involves a symbol is noted with the types that it was
/// taken to give, and the program serves another shape only if the hooks give the same on its
/// numbers. A model of many equal layers has few distinct calls.
class Symbols {
 public:
  /// Makes a symbol of each size that has varied.
  Symbols(Inputs inputs, const Variation& variation);

  [[nodiscard]] bool empty() const { return first_.empty(); }
  [[nodiscard]] DimStore& dims() { return dims_; }
  [[nodiscard]] const std::vector<Fact>& inputs() const { return inputs_; }

  /// Those of the shape for which the program is made.
  [[nodiscard]] const Numbers& first() const { return first_; }

  /// The types of a call's outputs. They have contents if sizes alone determine all of those.
  const std::vector<Fact>& infer(HookCall call);

  /// Whether `left < right` for the first shape, and so for every shape that is served.
  bool assume_order(TenonDim left, TenonDim right);

  /// Nothing if the inputs break an assumption. A conflict is thrown, but not located.
  [[nodiscard]] std::optional<Numbers> numbers_for(Inputs inputs) const;

  [[nodiscard]] Fact evaluate(Fact fact, const Numbers& numbers) const;

 private:
  struct NotedCall {
    HookCall call;
    std::vector<Fact> outputs;
  };

  struct Order {
    TenonDim left;
    TenonDim right;
    bool is_less;
  };

  [[nodiscard]] TenonDim evaluate(TenonDim dim, const Numbers& numbers) const;
  [[nodiscard]] HookCall evaluate(HookCall call, const Numbers& numbers) const;

  /// The one dim that stands for a size which is `number` now, and which inference gave as `found`.
  TenonDim size_for(TenonDim number, TenonDim found);
  Fact settle(const Fact& actual, const Fact& found);

  /// Whether a dim stands for this number. A symbol that has no number yet gets it.
  [[nodiscard]] bool match(TenonDim dim, TenonDim number, Numbers& numbers) const;
  [[nodiscard]] bool match(const Fact& assumed, const Fact& actual, Numbers& numbers) const;

  DimStore dims_;
  Numbers first_;
  std::unordered_map<int64_t, TenonDim> sizes_by_number_;

  std::vector<Fact> inputs_;
  std::vector<NotedCall> calls_;
  std::unordered_map<Digest, size_t, Digest::Hash> call_places_;
  std::vector<Order> orders_;
};

/// Ends the making of a program with symbols, so that it is made with numbers instead.
[[noreturn]] void give_up_symbols();

}  // namespace tenon::detail
