#include "compile/fitter.hpp"

#include <algorithm>
#include <utility>

#include "call/view.hpp"
#include "device/runtime_state.hpp"
#include "tensor/growing.hpp"
#include "tensor/transfer.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

/// What one fitting works on.
struct Bench {
  std::vector<Part>& parts;
  const Numbers& numbers;
  const Cancellation& cancellation;

  /// The first of the parts that it makes.
  Schedule::Id first;

  [[nodiscard]] Part& made(size_t index = 0) const { return parts[first + index]; }

  /// Null for an absent one.
  template <typename Header>
  [[nodiscard]] SmallVector<Header*> tensors(std::span<const Schedule::Id> ids) const {
    SmallVector<Header*> states;
    for (const Schedule::Id id : ids) {
      states.push_back(id == Schedule::kNone ? nullptr : &state_of(parts[id].tensor));
    }
    return states;
  }
};

Digest& add_flag(Digest& digest, bool flag) { return digest.add(flag ? 1 : 0); }

Digest key_of(std::string_view kind, const Fitter::Call& call) {
  return digest_of(call.attributes->slots())
      .add_text(kind)
      .add_address(call.op)
      .add_bytes(call.inputs.data(), call.inputs.size() * sizeof(Schedule::Id))
      .add_bytes(call.outputs.data(), call.outputs.size() * sizeof(Schedule::Id));
}

Digest digest_of_group(const Schedule::Group& group) {
  Digest digest;
  for (size_t step = 0; step < group.steps.size(); ++step) {
    digest.add_address(group.steps[step].body)
        .add(group.steps[step].dtype)
        .add(digest_of(group.attributes[step]->slots()))
        .add_bytes(group.operands[step].data(), group.operands[step].size() * sizeof(int32_t));
  }
  return digest;
}

Digest fit_views(const Bench& bench, const Fitter::Call& call, bool of_constant) {
  const auto inputs = bench.tensors<const TenonTensor>(call.inputs);
  const auto types = bench.tensors<const TenonTensor>(call.outputs);
  const std::vector<ViewLayout> views =
      lay_out_views(*call.op, call.attributes->slots(), span_of(inputs), span_of(types));

  const Part& source = bench.parts[call.inputs[0]];
  Digest outcome;
  for (size_t index = 0; index < views.size(); ++index) {
    const auto& [layout, offset] = views[index];
    bench.made(index) =
        of_constant ? Part{.tensor = make_view(state_of(source.tensor), state_of(layout), offset)}
                    : Part{.tensor = layout, .byte_offset = source.byte_offset + offset};
    add_flag(outcome, state_of(layout).is_dense());
    add_flag(outcome, bytes_of(state_of(layout)) == bytes_of(*inputs[0]));
  }
  return outcome;
}

/// Which kernel it is may differ from shape to shape, as long as the steps around it do not.
Digest fit_kernel(const Bench& bench, const Fitter::Call& call,
                  std::span<const Implementation* const> choices, DeviceState& device,
                  const TenonGroup* group) {
  const auto inputs = bench.tensors<const TenonTensor>(call.inputs);
  const auto outputs = bench.tensors<TenonTensor>(call.outputs);
  const TenonOperands operands =
      make_operands(call.attributes->slots(), span_of(inputs), span_of(outputs));

  for (const Implementation* choice : choices) {
    auto kernel = std::make_shared<Kernel>(*choice, device, group);
    if (!kernel->prepare(operands, TENON_CALL_PLANNED, &bench.cancellation)) {
      continue;
    }

    Digest outcome;
    add_flag(outcome, kernel->synchronizes());
    for (size_t input = 0; input < inputs.size(); ++input) {
      add_flag(outcome, inputs[input] != nullptr && state_of(*inputs[input]).is_stand_in() &&
                            kernel->has_packed(input));
    }
    const int64_t workspace_bytes = kernel->workspace_bytes();
    bench.made() = {.kernel = std::move(kernel), .bytes = workspace_bytes};
    return outcome;
  }
  return {};
}

}  // namespace

template <typename Make>
Fitter::Id Fitter::fit(const Digest& key, bool varies, size_t count, Make make) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    return found->second;
  }

  const auto first = static_cast<Id>(schedule_.parts.size());
  schedule_.parts.resize(first + count);
  varies_.resize(first + count, varies);

  auto fit = [make = std::move(make), first](std::vector<Part>& parts, const Numbers& numbers,
                                             const Cancellation& cancellation) {
    return make(
        Bench{.parts = parts, .numbers = numbers, .cancellation = cancellation, .first = first});
  };
  const Digest outcome = fit(schedule_.parts, schedule_.symbols->first(), cancellation_);
  if (varies) {
    schedule_.fittings.push_back({.fit = std::move(fit), .outcome = outcome});
  }
  return by_key_[key] = first;
}

bool Fitter::varies(const Call& call) const {
  const auto part_varies = [this](Id part) { return varies(part); };
  return std::ranges::any_of(call.inputs, part_varies) ||
         std::ranges::any_of(call.outputs, part_varies);
}

Fitter::Id Fitter::type(const TenonTensor& symbolic) {
  const Fact fact = Fact::of(symbolic);
  const auto make = [fact = fact, &symbols = *schedule_.symbols,
                     &device = schedule_.device](const Bench& bench) {
    const Fact numbers = symbols.evaluate(fact, bench.numbers);
    Tensor tensor = make_shell(device, numbers.header());
    TensorState& state = state_of(tensor);
    const int64_t bytes = is_concrete(state) ? bytes_of(state) : 0;
    if (is_concrete(state) && bytes == 0) {
      state.allocate();
    }

    bench.made() = {.tensor = std::move(tensor), .bytes = bytes};
    return Digest().add(bytes == 0 ? 1 : 0);
  };
  return fit(digest_of(fact).add_text("type"), has_symbols(fact), 1, make);
}

Fitter::Id Fitter::growing(Id type, int32_t axis) {
  const auto make = [type, axis](const Bench& bench) {
    const TensorState& dense = state_of(bench.parts[type].tensor);
    bench.made() = {.tensor = make_shell(*dense.device, dense)};
    TensorState& layout = state_of(bench.made().tensor);
    layout.set_strides(growing_strides(sizes_of(dense), axis));
    return Digest().add(layout.is_dense() ? 1 : 0);
  };
  return fit(Digest().add_text("growing").add(type).add(axis), varies_[type], 1, make);
}

Fitter::Id Fitter::constant(Tensor constant) {
  return fit(Digest().add_address(&state_of(constant)), false, 1, [&constant](const Bench& bench) {
    bench.made() = {.tensor = std::move(constant)};
    return Digest();
  });
}

Fitter::Id Fitter::sizes(const Fact& list) {
  const auto make = [list = list, &symbols = *schedule_.symbols,
                     &host = schedule_.device.runtime().host()](const Bench& bench) {
    const Fact numbers = symbols.evaluate(list, bench.numbers);
    const std::vector<TenonDim> elements = numbers.contents.value_or(std::vector<TenonDim>());
    bench.made() = {.tensor = as_constant(make_integers(host, static_cast<DType>(list.dtype),
                                                        span_of(numbers.dims), elements))};
    return Digest().add(std::ranges::all_of(elements, is_known) ? 1 : 0);
  };
  return fit(digest_of(list).add_text("sizes"), true, 1, make);
}

Fitter::Id Fitter::resident(Id constant) {
  if (!tensor(constant).is_stand_in()) {
    return constant;
  }
  return fit(Digest().add_text("resident").add(constant), varies_[constant], 1,
             [constant](const Bench& bench) {
               bench.made() = {.tensor = with_resident_elements(bench.parts[constant].tensor)};
               return Digest();
             });
}

Fitter::Id Fitter::layout(Id constant) {
  return fit(Digest().add_text("layout").add(constant), false, 1, [constant](const Bench& bench) {
    const TensorState& source = state_of(bench.parts[constant].tensor);
    bench.made() = {.tensor = make_shell(*source.device, source)};
    state_of(bench.made().tensor).set_strides(strides_of(source));
    return Digest();
  });
}

Fitter::Id Fitter::placed(Id constant, DeviceState& device, bool dense) {
  if (tensor(constant).device == &device && (!dense || tensor(constant).is_dense())) {
    return constant;
  }

  const auto make = [source = resident(constant), &device, dense](const Bench& bench) {
    bench.made() = {
        .tensor = as_constant(detail::placed(state_of(bench.parts[source].tensor), device, dense))};
    return Digest().add(state_of(bench.made().tensor).is_dense() ? 1 : 0);
  };
  Digest key = Digest().add_text("placed").add(constant).add_address(&device);
  return fit(add_flag(key, dense), varies_[constant], 1, make);
}

std::optional<Fitter::Id> Fitter::views(const Call& call, bool of_constant) {
  const Id first = fit(key_of(of_constant ? "constant views" : "views", call), varies(call),
                       call.outputs.size(), [call = call, of_constant](const Bench& bench) {
                         return fit_views(bench, call, of_constant);
                       });
  return schedule_.parts[first].tensor ? std::optional(first) : std::nullopt;
}

std::optional<Fitter::Id> Fitter::kernel(const Call& call,
                                         std::span<const Implementation* const> choices,
                                         const std::shared_ptr<const Schedule::Group>& group) {
  const Digest key = key_of("kernel", call)
                         .add_address(choices.front())
                         .add(group == nullptr ? Digest() : digest_of_group(*group));
  const auto make = [call = call, kept = std::vector(choices.begin(), choices.end()), group = group,
                     &device = schedule_.device](const Bench& bench) {
    return fit_kernel(bench, call, kept, device, group == nullptr ? nullptr : &group->raw);
  };
  const Id part = fit(key, varies(call), 1, make);
  return schedule_.parts[part].kernel != nullptr ? std::optional(part) : std::nullopt;
}

}  // namespace tenon::detail
