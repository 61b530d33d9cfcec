#include "infer/inferrer.hpp"

#include <algorithm>
#include <deque>

#include "base/strings.hpp"
#include "call/kept_attributes.hpp"
#include "tensor/tensor_state.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

/// Facts flow forward in one pass, and backward by one rank or binding in each further one. What
/// needs more passes stays undetermined, so that no graph takes quadratic time.
constexpr int kMostPasses = 32;

}  // namespace

void Inferrer::grow() {
  for (size_t value = facts_.size(); value < graph_.values.size(); ++value) {
    Fact& fact = facts_.emplace_back();
    if (const TensorState* constant = Access::state(graph_.values[value].constant)) {
      fact.dtype = constant->dtype;
      fact.rank = constant->rank;
      fact.dims.assign(constant->shape, constant->shape + constant->rank);
      if (is_small_integers(*constant)) {
        Contents contents(1);
        const Tensor dense = readable(graph_.values[value].constant);
        contents.read(0, state_of(dense), false);
        const auto* first = static_cast<const TenonDim*>(contents.data()[0]);
        fact.contents.emplace(first, first + checked_product(sizes_of(*constant)));
      }
    }
  }
  seen_.resize(graph_.nodes.size());
}

void Inferrer::shrink() {
  facts_.resize(std::min(facts_.size(), graph_.values.size()));
  seen_.resize(graph_.nodes.size());
  data_dependent_sizes_.erase(data_dependent_sizes_.lower_bound({seen_.size(), INT32_MIN}),
                              data_dependent_sizes_.end());
  attribute_sizes_.erase(attribute_sizes_.lower_bound({seen_.size(), 0}), attribute_sizes_.end());
}

void Inferrer::set_input(size_t input, DType dtype, const PartialShape& shape) {
  Fact fact{.dtype = static_cast<TenonDType>(dtype)};
  if (shape.has_rank()) {
    fact.rank = static_cast<int32_t>(shape.sizes().size());
    for (const Size& size : shape.sizes()) {
      const std::string name = size.is_known() ? "?" : to_string(size);
      if (name != "?" && !named_sizes_.contains(name)) {
        named_sizes_[name] = dims_.make_symbol(name, DimStore::Origin::named_input);
      }
      const TenonDim symbol = name == "?" ? TENON_DIM_UNKNOWN : named_sizes_[name];
      fact.dims.push_back(size.is_known() ? size.value() : symbol);
    }
  }
  set_input(input, std::move(fact));
}

void Inferrer::set_input(size_t input, Fact fact) {
  grow();
  const int32_t value = graph_.input_values[input];
  learn(value, fact.header(), DimStore::Origin::input);
  facts_[value].contents = std::move(fact.contents);
}

void Inferrer::learn(int32_t value, const TenonTensor& type, DimStore::Origin origin) {
  Fact& fact = facts_[value];
  const std::string& name = graph_.values[value].name;
  fact.dtype = type.dtype != TENON_DTYPE_UNKNOWN ? type.dtype : fact.dtype;
  if (type.rank == TENON_RANK_UNKNOWN) {
    return;
  }
  if (fact.rank == TENON_RANK_UNKNOWN) {
    fact.rank = type.rank;
    fact.dims.assign(type.rank, TENON_DIM_UNKNOWN);
  }
  if (fact.rank != type.rank) {
    reject("{} cannot have the shape that its uses need\nrank {} is not {}", quote(name), type.rank,
           fact.rank);
  }

  for (int axis = 0; axis < type.rank; ++axis) {
    const std::optional<TenonDim> size = dims_.unify(type.shape[axis], fact.dims[axis]);
    if (!size) {
      reject("{} cannot have the shape that its uses need\naxis {}: {} is not {}", quote(name),
             axis, dims_.text(dims_.resolve(type.shape[axis])),
             dims_.text(dims_.resolve(fact.dims[axis])));
    }
    if (is_known(*size) && *size < 0) {
      reject("{} would have the negative size {}", quote(name), *size);
    }
    fact.dims[axis] = *size != TENON_DIM_UNKNOWN
                          ? *size
                          : dims_.make_symbol(format("{}[{}]", name, axis), origin);
  }
}

Fact Inferrer::fact(int32_t value) {
  grow();
  Fact fact = facts_[value];
  for (TenonDim& dim : fact.dims) {
    dim = dims_.resolve(dim);
    if (is_known(dim) && dim < 0) {
      reject("{} would have the negative size {}", quote(graph_.values[value].name), dim);
    }
  }
  if (fact.contents) {
    for (TenonDim& element : *fact.contents) {
      element = dims_.resolve(element);
    }
  }
  return fact;
}

PartialShape Inferrer::shape_of(int32_t value) {
  const Fact known = fact(value);
  if (known.rank == TENON_RANK_UNKNOWN) {
    return PartialShape::unknown();
  }

  std::vector<Size> sizes;
  for (const TenonDim dim : known.dims) {
    sizes.push_back(is_known(dim) ? Size(dim) : Size(dims_.text(dim)));
  }
  return sizes;
}

void Inferrer::run(std::span<const ValueType> inputs) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    set_input(input, inputs[input].dtype, inputs[input].shape);
  }
  run();
}

void Inferrer::run() {
  bool has_news = true;
  for (int pass = 0; has_news && pass < kMostPasses; ++pass) {
    has_news = false;
    for (size_t node = 0; node < graph_.nodes.size(); ++node) {
      has_news = visit(node) || has_news;
    }
  }
}

std::vector<TenonDim> Inferrer::sizes_in(size_t node, size_t attribute) {
  const auto [entry, is_new] = attribute_sizes_.try_emplace({node, attribute});
  const TenonAttribute& given = *graph_.nodes[node].attributes->slots()[attribute];
  for (int64_t axis = 0; is_new && axis < given.count; ++axis) {
    const TenonDim dim = items_of<TenonDim>(given)[axis];
    const std::string name = format("{}.{}[{}]", graph_.nodes[node].name, given.name, axis);
    entry->second.push_back(is_known(dim) ? dim : dims_.make_symbol(name, DimStore::Origin::inner));
  }

  std::vector<TenonDim> sizes = entry->second;
  for (TenonDim& size : sizes) {
    size = dims_.resolve(size);
  }
  return sizes;
}

/// Hooks do not see what is known of their outputs, but what an elementwise operator does is known:
/// if no other input has the output's rank then the last one does, and beside scalars its sizes
/// too.
void Inferrer::learn_from_output(const GraphNode& node) {
  const Fact& output = facts_[node.first_output];
  std::vector<int32_t> unranked;
  int32_t highest_rank = TENON_RANK_UNKNOWN;
  for (const int32_t input : node.inputs) {
    highest_rank = std::max(highest_rank, facts_[input].rank);
    if (facts_[input].rank == TENON_RANK_UNKNOWN) {
      unranked.push_back(input);
    }
  }
  if (unranked.size() != 1 || output.rank <= highest_rank) {
    return;
  }

  SmallVector<TenonDim, 4> dims = output.dims;
  std::fill(dims.end() - std::max(highest_rank, 0), dims.end(), TENON_DIM_UNKNOWN);
  refine(unranked[0], span_of(dims));
}

bool Inferrer::visit(size_t index) {
  grow();
  const GraphNode& node = graph_.nodes[index];
  if (node.op->schema.elementwise && facts_[node.first_output].rank != TENON_RANK_UNKNOWN) {
    learn_from_output(node);
  }
  Digest knowledge = Digest().add(index);

  std::vector<Fact> inputs(node.inputs.size());
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (node.inputs[input] != Graph::kAbsent) {
      knowledge.add(digest_of(inputs[input] = fact(node.inputs[input])));
    }
  }

  SmallVector<const TenonAttribute*> slots(node.attributes->slots().begin(),
                                           node.attributes->slots().end());
  std::forward_list<std::pair<TenonAttribute, std::vector<TenonDim>>> symbolic;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (has_unknown_sizes({&slots[slot], 1})) {
      auto& [attribute, sizes] = symbolic.emplace_front(*slots[slot], sizes_in(index, slot));
      attribute.data = sizes.data();
      slots[slot] = &attribute;
      knowledge.add(digest_of(attribute));
    }
  }
  if (std::exchange(seen_[index], knowledge) == knowledge) {
    return false;
  }

  const DimScope scope(dims_);
  node_ = index;
  dims_.set_binder(static_cast<int32_t>(index));
  try {
    run_hooks(node, inputs, span_of(slots));
  } catch (...) {
    rethrow_at(site_of_node(node));
  }
  return true;
}

void Inferrer::run_hooks(const GraphNode& node, const std::vector<Fact>& inputs,
                         AttributeSlots attributes) {
  SmallVector<TenonTensor> headers(inputs.size());
  SmallVector<const TenonTensor*> operands(inputs.size(), nullptr);
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (node.inputs[input] != Graph::kAbsent) {
      operands[input] = &(headers[input] = inputs[input].header());
    }
  }

  AbstractCall call(*node.op, attributes, span_of(operands), node.output_count);
  call.infer_dtypes();
  offered_.clear();
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (operands[input] != nullptr) {
      offer_contents(call, input, inputs[input]);
    }
  }
  stated_contents_.clear();
  call.infer_shapes(this);

  for (int output = 0; output < node.output_count; ++output) {
    const TenonTensor& type = call.output(output);
    learn(node.first_output + output, type, DimStore::Origin::inner);

    const auto stated = stated_contents_.find(output);
    if (stated != stated_contents_.end() && is_small_integers(type) &&
        checked_product(sizes_of(type)) == std::ssize(stated->second)) {
      facts_[node.first_output + output].contents = std::move(stated->second);
    }
  }
}

void Inferrer::offer_contents(AbstractCall& call, size_t input, const Fact& fact) {
  const GraphNode& node = graph_.nodes[node_];
  const auto from = static_cast<DType>(fact.dtype);
  const DType to = dtype_of(call.input(input));
  const bool keeps_numbers = from == to || (to == DType::int64 && !sdk::kFloats.contains(from));
  if (!keeps_numbers) {
    return;
  }

  const Tensor& constant = graph_.values[node.inputs[input]].constant;
  if (constant && node.op->input_slot(input).contents) {
    call.contents.read(input, state_of(offered_.emplace_back(readable(constant))), true);
  } else if (fact.contents && is_concrete(fact.header())) {
    std::vector<TenonDim> elements = *fact.contents;
    if (guesses_ == Guesses::refused && node.op->input_slot(input).contents) {
      const auto is_open = [this](TenonDim dim) {
        return dims_.origin(dim) != DimStore::Origin::named_input;
      };
      std::ranges::replace_if(elements, is_open, TENON_DIM_UNKNOWN);
    }
    call.contents.set(input, std::move(elements));
  }
}

void Inferrer::refine_input(int input, Sizes shape) {
  refine(graph_.nodes[node_].inputs[input], shape);
}

void Inferrer::refine(int32_t value, Sizes shape) {
  const bool is_input = graph_.values[value].producer < 0;
  learn(value, type_header(TENON_DTYPE_UNKNOWN, static_cast<int32_t>(shape.size()), shape.data()),
        is_input ? DimStore::Origin::input : DimStore::Origin::inner);

  // An input's sizes are given, even where an inner value's symbol was met first.
  for (size_t axis = 0; is_input && axis < shape.size(); ++axis) {
    TenonDim& size = facts_[value].dims[axis];
    if (dims_.origin(size) == DimStore::Origin::inner) {
      const std::string name = format("{}[{}]", graph_.values[value].name, axis);
      size = dims_.unify(dims_.make_symbol(name, DimStore::Origin::input), size).value_or(size);
    }
  }
}

TenonDim Inferrer::data_dependent_size(int key, TenonDim upper_bound) {
  const auto [entry, is_new] = data_dependent_sizes_.try_emplace({node_, key});
  if (is_new) {
    const std::string& node = graph_.nodes[node_].name;
    const int64_t most = std::max<int64_t>(dims_.bounds(upper_bound).highest, 0);
    entry->second = dims_.make_symbol(key == 0 ? node + ".size" : format("{}.size{}", node, key),
                                      DimStore::Origin::inner, {.lowest = 0, .highest = most});
  }
  return dims_.resolve(entry->second);
}

void Inferrer::set_contents(int output, Sizes elements) {
  stated_contents_[output].assign(elements.begin(), elements.end());
}

std::shared_ptr<const AttributeSet> Inferrer::settled_attributes(size_t index) {
  const GraphNode& node = graph_.nodes[index];
  if (!has_unknown_sizes(node.attributes->slots())) {
    return node.attributes;
  }

  Attributes values = node.attributes->values();
  for (size_t slot = 0; slot < values.size(); ++slot) {
    if (values[slot].kind() == AttributeKind::sizes) {
      const std::vector<TenonDim> sizes = sizes_in(index, slot);
      const auto rank = static_cast<int32_t>(sizes.size());
      values[slot] = {values[slot].name(), partial_shape_of(type_header(0, rank, sizes.data()))};
    }
  }
  return keep_attributes(std::move(values));
}

CallSite Inferrer::site_of_node(const GraphNode& node) {
  CallSite site{.op = node.op, .node = node.name};
  for (const int32_t value : node.inputs) {
    if (value == Graph::kAbsent) {
      site.inputs.emplace_back();
      continue;
    }
    site.inputs.push_back(
        {.type = type_text(static_cast<DType>(facts_[value].dtype), shape_of(value)),
         .origin = graph_.origin_of(value)});

    for (const TenonDim dim : facts_[value].dims) {
      for (const auto [symbol, binder] : dims_.bindings_in(dim)) {
        const std::string note = printable(format(
            "{} is {}, as {} requires", dims_.text(symbol), dims_.text(dims_.resolve(symbol)),
            binder < 0 ? "an input" : graph_.nodes[binder].name));
        if (std::ranges::count(site.notes, note) == 0) {
          site.notes.push_back(note);
        }
      }
    }
  }
  return site;
}

}  // namespace tenon::detail
