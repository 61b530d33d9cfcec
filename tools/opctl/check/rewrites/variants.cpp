#include "opctl/check/rewrites/variants.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <set>

#include "opctl/check/changes.hpp"
#include "opctl/check/filling.hpp"

namespace tenon::opctl::check {
namespace {

using Sizes = std::vector<int64_t>;

constexpr std::array kTellingDTypes = {DType::float32,  DType::float64, DType::float16,
                                       DType::bfloat16, DType::int32,   DType::int64,
                                       DType::int8,     DType::uint8};

/// Further constants that rules look for, as float32 has them.
constexpr std::array kRarerNumbers = {
    -0.5F,   6.0F, 1.0F / 6, 1e-5F, std::numbers::sqrt2_v<float>, std::numbers::sqrt2_v<float> / 2,
    INFINITY};

void retype(Operand& operand, DType dtype) {
  operand.dtype = dtype;
  for (Number& element : operand.elements) {
    element = is_float(dtype) || !std::isfinite(element) ? element : std::trunc(element);
    element = holds(dtype, element) ? element : 1;
  }
}

/// Shapes that broadcast with this one, or that it broadcasts with.
std::set<Sizes> broadcasting_shapes(const Sizes& shape) {
  std::set<Sizes> shapes = {{}, {1}, shape, Sizes(shape.size() + 1, 1)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Sizes one_axis(shape.size() - axis, 1);
    one_axis.front() = shape[axis];
    shapes.insert(one_axis);
  }
  Sizes stacked = shape;
  stacked.insert(stacked.begin(), 2);
  shapes.insert(stacked);
  return shapes;
}

class Variator {
 public:
  Variator(const Runtime& runtime, const Network& network, const BuiltNetwork& built,
           Random& random)
      : runtime_(runtime), network_(network), built_(built), random_(random) {}

  std::vector<Network> all() && {
    for (const int number : network_.order()) {
      if (!network_.nodes[number].is_leaf()) {
        vary_wiring(number);
        vary_arguments(number);
      }
    }
    for (const int leaf : data_leaves_) {
      vary_leaf(leaf);
    }
    vary_dtypes();
    vary_sizes();
    return std::move(variants_);
  }

 private:
  Network& copy() { return variants_.emplace_back(network_); }

  [[nodiscard]] const Operand& type_of(Wire wire) const {
    return built_.types[wire.node][wire.output];
  }

  void vary_wiring(int number) {
    const Network::Node& node = network_.nodes[number];
    const Operator op = runtime_.op(node.op);
    const Schema& schema = op.schema();
    if (std::ranges::count(network_.outputs, Wire{number}) == 0) {
      copy().outputs.push_back({number});
    }
    if (node.inputs.size() > 1 && node.inputs[1] && !slot_of(schema, 1).contents) {
      std::vector<Wire>& swapped = copy().nodes[number].inputs;
      std::swap(swapped[0], swapped[1]);
      copy().nodes[number].inputs[1] = node.inputs[0];
    }

    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Wire input = node.inputs[index];
      if (!input || slot_of(schema, index).contents) {
        continue;
      }
      if (network_.nodes[input.node].is_leaf()) {
        data_leaves_.insert(input.node);
        neighbours_[input.node] = type_of({number}).shape;
      }

      // A rule may take two values for one that merely look alike.
      Operand stranger = type_of(input);
      fill_floats(stranger, Floats::coarse, false, random_);
      Network& next = copy();
      const Wire leaf = next.add_leaf(stranger, false);
      next.nodes[number].inputs[index] = leaf;
    }
  }

  /// Applies the changes that the check of an operator makes to a call.
  void vary_arguments(int number) {
    const Network::Node& node = network_.nodes[number];
    const Operator op = runtime_.op(node.op);
    const Schema& schema = op.schema();
    Case call{{}, node.settings, node.output_count};
    for (const Wire input : node.inputs) {
      const bool is_leaf = input && network_.nodes[input.node].is_leaf();
      call.inputs.push_back(is_leaf ? network_.nodes[input.node].operand
                                    : (input ? type_of(input) : Operand()));
    }
    call.inputs.resize(std::max(call.inputs.size(), fixed_input_count(schema)));

    for (const auto family : {setting_changes, contents_changes, presence_changes}) {
      for (const Change& change : family(schema, call)) {
        for (const Edit& edit : change) {
          Case edited = call;
          edit(edited);
          adopt(number, schema, call, edited);
        }
      }
    }
  }

  void adopt(int number, const Schema& schema, const Case& call, Case edited) {
    Network& next = copy();
    Network::Node node = network_.nodes[number];
    node.settings = edited.settings;
    node.output_count = edited.output_count;
    node.inputs.resize(edited.inputs.size());
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      Operand& input = edited.inputs[index];
      if (index >= call.inputs.size() || text_of(input) != text_of(call.inputs[index])) {
        if (!slot_of(schema, index).contents) {
          fill_floats(input, Floats::coarse, true, random_);
        }
        node.inputs[index] = next.add_leaf(input, true);
      }
    }
    next.nodes[number] = node;
  }

  void vary_leaf(int leaf) {
    const Network::Node& node = network_.nodes[leaf];
    copy().nodes[leaf].is_constant = !node.is_constant;

    std::vector<Number> numbers(kUsualNumbers.begin(), kUsualNumbers.end());
    if (is_float(node.operand.dtype)) {
      numbers.insert(numbers.end(), kRarerNumbers.begin(), kRarerNumbers.end());
    }
    if (node.is_constant && node.operand.count() == 1) {
      numbers.push_back(static_cast<float>(node.operand.elements[0] * 1.005L));
    }
    for (const Number number : numbers) {
      if (holds(node.operand.dtype, number)) {
        copy().nodes[leaf] = {.operand = Operand::scalar(node.operand.dtype, number),
                              .is_constant = true};
      }
    }

    for (const Sizes& shape : broadcasting_shapes(neighbours_[leaf])) {
      reshape_leaf(copy().nodes[leaf], shape, random_);
      if (!node.is_constant) {
        Network::Node& constant = copy().nodes[leaf];
        reshape_leaf(constant, shape, random_);
        constant.is_constant = true;
      }

      // A rule may look at a constant's elements and forget its shape.
      for (const Number number : {0, 1}) {
        copy().nodes[leaf] = {.operand = {node.operand.dtype, shape, {number}},
                              .is_constant = true};
      }
    }
    for (const DType dtype : kTellingDTypes) {
      retype(copy().nodes[leaf].operand, dtype);
    }
  }

  void vary_dtypes() {
    for (const DType dtype : kTellingDTypes) {
      Network& next = copy();
      for (const int leaf : data_leaves_) {
        if (is_float(next.nodes[leaf].operand.dtype)) {
          retype(next.nodes[leaf].operand, dtype);
        }
      }
    }
  }

  template <typename Reshaping>
  void reshape_all(const Reshaping& reshaping) {
    Network& next = copy();
    for (const int leaf : data_leaves_) {
      Sizes shape = next.nodes[leaf].operand.shape;
      if (next.nodes[leaf].operand.count() > 1) {
        reshaping(shape);
        reshape_leaf(next.nodes[leaf], shape, random_);
      }
    }
  }

  void vary_sizes() {
    constexpr int64_t kOddSize = 5;

    std::set<int64_t> sizes;
    for (const int leaf : data_leaves_) {
      const Sizes& shape = network_.nodes[leaf].operand.shape;
      sizes.insert(shape.begin(), shape.end());
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        Sizes other = shape;
        other[axis] = kOddSize;
        reshape_leaf(copy().nodes[leaf], other, random_);
      }
    }

    for (const int64_t size : sizes) {
      for (const int64_t other : {0, 1, 4, 16}) {
        reshape_all([&](Sizes& shape) { std::ranges::replace(shape, size, other); });
      }
    }
    reshape_all([](Sizes& shape) { shape.back() = kOddSize; });
    reshape_all([](Sizes& shape) { shape.front() = kOddSize; });
    reshape_all([](Sizes& shape) { shape.insert(shape.begin(), 2); });
    reshape_all([](Sizes& shape) { shape.insert(shape.begin(), shape.front()); });
    reshape_all([](Sizes& shape) { shape.erase(shape.begin()); });
  }

  const Runtime& runtime_;
  const Network& network_;
  const BuiltNetwork& built_;
  Random& random_;
  std::vector<Network> variants_;

  /// The leaves that no hook reads, and for each the shape of a result that it goes into.
  std::set<int> data_leaves_;
  std::map<int, Sizes> neighbours_;
};

}  // namespace

void reshape_leaf(Network::Node& leaf, const std::vector<int64_t>& shape, Random& random) {
  Operand& operand = leaf.operand;
  const Number first = operand.elements.empty() ? 1 : operand.elements.front();
  operand.shape = shape;
  fill_floats(operand, Floats::coarse, false, random);
  if (operand.elements.empty()) {
    operand.elements = {first};
  } else if (leaf.is_constant) {
    operand.elements.front() = first;
  }
}

std::vector<Network> variants_of(const Runtime& runtime, const Network& network,
                                 const BuiltNetwork& built, Random& random) {
  return Variator(runtime, network, built, random).all();
}

}  // namespace tenon::opctl::check
