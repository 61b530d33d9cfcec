#include "sketch.hpp"

#include <algorithm>
#include <map>
#include <sstream>

namespace tenon::test {
namespace {

Tensors pick(const Values& wanted, const Tensors& values) {
  Tensors picked;
  for (const Value& value : wanted) {
    picked.push_back(value.sketch == nullptr ? Tensor() : values[value.step]);
  }
  return picked;
}

std::string step_name(size_t step) { return "v" + std::to_string(step); }

void print_attribute(std::ostream& text, const Attribute& attribute) {
  text << " " << attribute.name() << "=";
  const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute.value());
  if (body == nullptr) {
    text << to_string(attribute);
    return;
  }

  text << "{";
  for (size_t node = 0; node < (*body)->node_count(); ++node) {
    const Graph::Node inner = (*body)->node(node);
    text << testing::PrintToString(inner.outputs) << "=" << inner.op.name()
         << testing::PrintToString(inner.inputs) << "; ";
  }
  text << "}";
}

}  // namespace

Trial::Trial(unsigned seed, bool tame) : random(seed), is_tame(tame) {
  for (int64_t& size : sizes) {
    size = is_tame ? random.pick({2, 2, 3, 4}) : random.pick({0, 1, 1, 2, 2, 3, 3, 4, 6});
  }
}

Tensor Value::sample() const { return sketch->first_trial().values[step]; }

Value Sketch::input(const PartialShape& declared, Draw draw) {
  return add({.draw = std::move(draw), .declared = declared});
}

Value Sketch::constant(const Tensor& tensor) { return add({.constant = tensor}); }

Value call(const std::string& op, const Values& inputs, const Attributes& attributes,
           int output_count) {
  Sketch& sketch = *inputs.front().sketch;
  for (const Value& input : inputs) {
    if (input.sketch != nullptr) {
      sketch.steps_[input.step].is_used = true;
    }
  }
  return sketch.add(
      {.op = op, .inputs = inputs, .attributes = attributes, .output_count = output_count});
}

Value Sketch::add(Step step) {
  advance(steps_.emplace_back(std::move(step)), first_);
  return {.sketch = this, .step = steps_.size() - 1};
}

void Sketch::advance(const Step& step, Trial& trial) {
  if (step.op.empty()) {
    const Tensor given = step.draw ? trial.inputs.emplace_back(step.draw(trial)) : step.constant;
    trial.values.push_back(given);
    return;
  }

  const auto is_missing = [&](Value input) {
    return input.sketch != nullptr && !trial.values[input.step];
  };
  Tensor result;
  try {
    if (std::ranges::any_of(step.inputs, is_missing)) {
      trial.unreached.push_back(step.op);
    } else {
      const Tensors operands = pick(step.inputs, trial.values);
      result = runtime()
                   .op(step.op)(operands, step.attributes, {.output_count = step.output_count})
                   .back();
    }
  } catch (const Error& error) {
    trial.errors.push_back(error);
  }
  trial.values.push_back(result);
}

Trial Sketch::run_trial(unsigned seed) const {
  Trial trial(seed, false);
  for (const Step& step : steps_) {
    advance(step, trial);
  }
  return trial;
}

Values Sketch::output_values() const {
  Values outputs;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    if (step.is_kept || (!step.op.empty() && !step.is_used)) {
      outputs.push_back({.sketch = step.inputs.front().sketch, .step = index});
    }
  }
  return outputs;
}

Tensors Sketch::outputs(const Trial& trial) const { return pick(output_values(), trial.values); }

Tensors Sketch::outputs(const Trial& trial, const Disturbance& disturb) const {
  Tensors values = trial.values;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    if (step.op.empty()) {
      continue;
    }

    Tensors operands = pick(step.inputs, values);
    for (Tensor& operand : operands) {
      operand = operand ? disturb(operand) : operand;
    }
    values[index] = runtime()
                        .op(step.op)(operands, step.attributes, {.output_count = step.output_count})
                        .back();
  }
  return pick(output_values(), values);
}

bool Sketch::admits(const Trial& trial) const {
  std::map<std::string, int64_t> named;
  const auto fits = [&](const Size& declared, int64_t size) {
    if (declared.is_known()) {
      return declared.value() == size;
    }
    return declared == Size("?") || named.emplace(to_string(declared), size).first->second == size;
  };

  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    if (step.draw && step.declared.has_rank() &&
        !std::ranges::equal(step.declared.sizes(), trial.values[index].shape(), fits)) {
      return false;
    }
  }
  return true;
}

Graph Sketch::graph(const Values& outputs) const {
  GraphBuilder builder(runtime());
  Tensors symbols;
  for (const Step& step : steps_) {
    const std::string name = step_name(symbols.size());
    if (step.draw) {
      symbols.push_back(builder.input(name, first_.values[symbols.size()].dtype(), step.declared));
    } else if (step.constant) {
      symbols.push_back(builder.constant(step.constant));
    } else {
      const Tensors results =
          builder.add(runtime().op(step.op), pick(step.inputs, symbols), step.attributes,
                      {.output_count = step.output_count}, name);
      symbols.push_back(results.back());
    }
  }

  int count = 0;
  for (const Tensor& output : pick(outputs, symbols)) {
    builder.output("out" + std::to_string(count++), output);
  }
  return builder.finish();
}

std::string Sketch::listing() const {
  constexpr int64_t kMostShownElements = 8;

  std::ostringstream text;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = steps_[index];
    text << "\n  " << step_name(index) << " = " << step.op;
    if (step.draw) {
      text << "input " << name_of(first_.values[index].dtype()) << " " << step.declared;
    } else if (step.constant) {
      text << name_of(step.constant.dtype()) << " " << step.constant.shape();
    }
    if (step.constant && step.constant.count() <= kMostShownElements) {
      text << " " << testing::PrintToString(step.constant.to_doubles());
    }

    for (const Value& input : step.inputs) {
      text << " " << (input.sketch == nullptr ? "_" : step_name(input.step));
    }
    for (const Attribute& attribute : step.attributes) {
      print_attribute(text, attribute);
    }
    text << (step.is_kept ? " (an output)" : "");
  }
  return text.str();
}

Tensor generated(DType dtype, const Shape& shape, const std::function<double()>& next) {
  std::vector<double> elements(shape.count());
  std::ranges::generate(elements, next);
  return tensor(dtype, shape, elements);
}

Tensor vector_of(const Sizes& numbers) { return ints({std::ssize(numbers)}, numbers); }

Sizes sizes_of(const Tensor& tensor) {
  const Shape shape = tensor.shape();
  return {shape.begin(), shape.end()};
}

}  // namespace tenon::test
