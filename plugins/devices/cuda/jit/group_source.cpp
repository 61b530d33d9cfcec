#include "jit/group_source.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "cuda/gpu.hpp"

namespace tenon::cuda {
namespace {

using sdk::DType;
using sdk::to_text;

std::string_view text_of(const TenonAttribute& attribute) {
  return {static_cast<const char*>(attribute.data), static_cast<size_t>(attribute.count)};
}

// Every byte is an octal escape, so that no text can end the literal.
std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    literal += to_text('\\', byte / 64, byte / 8 % 8, byte % 8);
  }
  return literal + '"';
}

std::string constant_declaration(const TenonAttribute& attribute) {
  switch (attribute.kind) {
    case TENON_ATTRIBUTE_BOOL:
      return to_text("constexpr bool ", attribute.name, " = ", attribute.integer != 0, "; ");
    case TENON_ATTRIBUTE_STRING:
      return to_text("constexpr Text ", attribute.name, "{", string_literal(text_of(attribute)),
                     "}; ");
    case TENON_ATTRIBUTE_DTYPE:
      return to_text("using ", attribute.name, " = ",
                     type_name(static_cast<DType>(attribute.integer)), "; ");
    default:
      return "";
  }
}

// Writes a function for each step, and a kernel that calls them. The kernel's values are numbered
// as a step's operands are: first the inputs, then the steps' results.
class GroupWriter {
 public:
  explicit GroupWriter(const GroupForm& form) : form_(&form) {
    for (const GroupForm::Input& input : form.inputs) {
      add_input(input);
    }
  }

  void add_step(const TenonGroupStep& step) {
    const size_t value = dtypes_.size();
    dtypes_.push_back(static_cast<DType>(step.dtype));

    std::string parameters;
    std::string arguments;
    const auto pass = [&](std::string_view type, const char* name, const std::string& argument) {
      const char* separator = parameters.empty() ? "" : ", ";
      parameters += to_text(separator, "const ", type, ' ', name);
      arguments += separator + argument;
    };
    for (int operand = 0; operand < step.operand_count; ++operand) {
      const int32_t source = step.operands[operand];
      pass(widened(dtypes_[source]), step.operand_names[operand], to_text("value", source));
    }

    const DType computed = computed_dtype(step);
    std::string constants;
    for (const TenonAttribute* attribute : attributes_of(step)) {
      constants += constant_declaration(*attribute);
      if (attribute->kind == TENON_ATTRIBUTE_INT) {
        pass("int64_t", attribute->name, add_number("int64_t"));
      } else if (attribute->kind == TENON_ATTRIBUTE_FLOAT) {
        const DType real = sdk::kFloats.contains(computed) ? computed : DType::float64;
        pass(widened(real), attribute->name, add_number("double"));
      }
    }

    const std::string scope = scope_of(*step.body);
    const std::string_view result = type_name(dtypes_.back());
    functions_ += to_text("#line 1 ", string_literal(step.body->op), "\nnamespace ", scope,
                          " { inline ", result, " step", value, '(', parameters,
                          ") { using T = ", widened(computed), "; ", constants, "return ::convert<",
                          result, ">((", step.body->expression, "\n)); } }\n");
    lane_ += to_text("      const auto value", value, " = ", scope, "::step", value, '(', arguments,
                     ");\n");
  }

  [[nodiscard]] std::string finish() const {
    const std::string_view result = type_name(dtypes_.back());
    std::string text = functions_ + "#line 1 \"group\"\n";
    text += to_text("using Places = ", form_->walk, ";\n");
    text += to_text("constexpr int kWidth = ", form_->width, ";\n");
    text +=
        to_text("__global__ void group(Places places, ", result, "* output", parameters_, ") {\n");
    text += "  using Index = Places::Index;\n";
    text += "  for (Index place = grid_start<Index>(); place < Index(places.count);\n";
    text += "       place += grid_stride<Index>()) {\n";
    text += "    const auto at = places.offsets(place);\n" + loads_;
    text += to_text("    Pack<", result, ", kWidth> results;\n");
    text += "#pragma unroll\n";
    text += "    for (int lane = 0; lane < kWidth; ++lane) {\n" + lane_;
    text += to_text("      results[lane] = value", dtypes_.size() - 1, ";\n    }\n");
    return text + "    store_pack(output + (place * kWidth), results);\n  }\n}\n";
  }

 private:
  static std::string_view widened(DType dtype) {
    return type_name(sdk::kHalves.contains(dtype) ? DType::float32 : dtype);
  }

  // The dtype that `T` stands for: the result's, unless that is bool.
  [[nodiscard]] DType computed_dtype(const TenonGroupStep& step) const {
    const bool is_predicate = step.dtype == TENON_BOOL && step.operand_count > 0;
    return is_predicate ? dtypes_[step.operands[0]] : static_cast<DType>(step.dtype);
  }

  void add_input(const GroupForm::Input& input) {
    const size_t value = dtypes_.size();
    dtypes_.push_back(input.dtype);

    parameters_ += to_text(", const ", type_name(input.dtype), "* input", value);
    loads_ += to_text("    const auto pack", value, " = load_pack<", input.repeats ? "1" : "kWidth",
                      ">(input", value, " + at[", value, "]);\n");
    lane_ += to_text("      const auto value", value, " = pack", value,
                     input.repeats ? "[0];\n" : "[lane];\n");
  }

  // Adds a parameter to the kernel, and returns its name.
  std::string add_number(const char* type) {
    std::string name = to_text("number", number_count_++);
    parameters_ += to_text(", ", type, ' ', name);
    return name;
  }

  // Each distinct preamble has a namespace, so that those of two plugins cannot clash.
  std::string scope_of(const TenonBodyDef& body) {
    const std::string_view preamble = body.preamble != nullptr ? body.preamble : "";
    const auto known = std::ranges::find(preambles_, preamble);
    std::string scope = to_text("scope", known - preambles_.begin());
    if (known == preambles_.end()) {
      preambles_.push_back(preamble);
      functions_ += to_text("namespace ", scope, " {\n", preamble, "\n}\n");
    }
    return scope;
  }

  const GroupForm* form_;
  std::vector<DType> dtypes_;
  std::vector<std::string_view> preambles_;
  int number_count_ = 0;

  std::string functions_;
  std::string parameters_;
  std::string loads_;
  std::string lane_;
};

template <typename... Values>
void append_bytes(std::string& key, const Values&... values) {
  (key.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
}

}  // namespace

KernelSource group_source(Steps steps, const GroupForm& form) {
  GroupWriter writer(form);
  for (const TenonGroupStep* step : steps) {
    writer.add_step(*step);
  }
  return {.text = writer.finish(), .names = {"group"}};
}

std::string group_key(Steps steps, const GroupForm& form) {
  constexpr size_t kUsualBytes = 128;
  std::string key;
  key.reserve(kUsualBytes);

  key += form.walk;
  append_bytes(key, form.width);
  for (const GroupForm::Input& input : form.inputs) {
    append_bytes(key, input.dtype, input.repeats);
  }

  for (const TenonGroupStep* step : steps) {
    append_bytes(key, reinterpret_cast<uintptr_t>(step->body), step->dtype, step->operand_count);
    key.append(reinterpret_cast<const char*>(step->operands),
               step->operand_count * sizeof(int32_t));
    for (const TenonAttribute* attribute : attributes_of(*step)) {
      append_bytes(key, attribute->kind);
      if (attribute->kind == TENON_ATTRIBUTE_STRING) {
        append_bytes(key, attribute->count);
        key += text_of(*attribute);
      } else if (passed_value(*attribute) == nullptr) {
        append_bytes(key, attribute->integer);
      }
    }
  }
  return key;
}

}  // namespace tenon::cuda
