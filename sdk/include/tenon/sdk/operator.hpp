#pragma once

#include <tenon/abi.h>

#include <cstring>
#include <forward_list>
#include <initializer_list>
#include <string>
#include <string_view>
#include <tenon/sdk/argument.hpp>
#include <tenon/sdk/build_context.hpp>
#include <tenon/sdk/dtype_context.hpp>
#include <tenon/sdk/elementwise.hpp>
#include <tenon/sdk/kernel.hpp>
#include <tenon/sdk/shape_context.hpp>
#include <utility>
#include <vector>

namespace tenon::sdk {

using ShapeHook = void (*)(ShapeContext&);
using DTypeHook = void (*)(DTypeContext&);
using OutputCounter = int64_t (*)(const Attributes&);
using ViewHook = void (*)(ViewContext&);
using Decomposition = void (*)(DecomposeContext&);
using Gradient = void (*)(GradientContext&);

/// What a rewrite can know of an operator without its name. abi.h has the contract of each.
enum class OperatorTrait : uint16_t {
  elementwise = TENON_OPERATOR_ELEMENTWISE,
  reduces = TENON_OPERATOR_REDUCES,
  along_axis = TENON_OPERATOR_ALONG_AXIS,
  joins = TENON_OPERATOR_JOINS,
};

/// Describes one operator. Its strings must last as long as the entry point runs, as literals do.
/// `optional`, `key`, `reuses` and `range` qualify the input, output or attribute just before them.
class OperatorBuilder {
 public:
  [[gnu::cold]] OperatorBuilder(const char* name, ShapeHook shape, DTypeHook dtype)
      : hooks_{.shape = shape, .dtype = dtype} {
    definition_.struct_size = sizeof(TenonOperatorDef);
    definition_.version = 1;
    definition_.name = name;
  }

  OperatorBuilder(const OperatorBuilder&) = delete;
  OperatorBuilder& operator=(const OperatorBuilder&) = delete;
  ~OperatorBuilder() = default;

  /// One sentence on what it does.
  OperatorBuilder& doc(const char* sentence) {
    definition_.doc = sentence;
    return *this;
  }

  /// A call and its results, such as `("[1., 2.], [3., 4.], axis=1", "[[1., 3.], [2., 4.]]")`.
  OperatorBuilder& example(const char* arguments, const char* results) {
    definition_.example_arguments = arguments;
    definition_.example_results = results;
    return *this;
  }

  OperatorBuilder& version(int number) {
    definition_.version = number;
    return *this;
  }

  /// The operator of the host's language that calls it, such as "+".
  OperatorBuilder& symbol(const char* text) {
    definition_.symbol = text;
    return *this;
  }

  /// The slots declared from here on were added in this revision of the version, and are optional.
  OperatorBuilder& since_revision(int revision) {
    revision_ = revision;
    return *this;
  }

  OperatorBuilder& input(const char* name, DTypeSet dtypes = kAllDTypes) {
    return add_slot(inputs_, name, dtypes, 0);
  }

  /// One or more inputs, or any number if optional. It comes last.
  OperatorBuilder& variadic_input(const char* name, DTypeSet dtypes = kAllDTypes) {
    return add_slot(inputs_, name, dtypes, TENON_SLOT_VARIADIC);
  }

  /// An input whose elements the hooks read. It stays dense and in host memory, and callers may
  /// give it by name, like an attribute.
  OperatorBuilder& contents_input(const char* name, DTypeSet dtypes = kIntegers) {
    return add_slot(inputs_, name, dtypes, TENON_SLOT_CONTENTS);
  }

  /// An input of which only the dtype and shape matter.
  OperatorBuilder& shape_input(const char* name, DTypeSet dtypes = kAllDTypes) {
    return add_slot(inputs_, name, dtypes, TENON_SLOT_SHAPE_ONLY);
  }

  OperatorBuilder& output(const char* name) { return add_slot(outputs_, name, kAllDTypes, 0); }

  /// Several outputs. `count` tells how many the operator has in all. It comes last.
  OperatorBuilder& variadic_output(const char* name, OutputCounter count) {
    hooks_.count = count;
    return add_slot(outputs_, name, kAllDTypes, TENON_SLOT_VARIADIC);
  }

  /// A call may leave this input or output out.
  OperatorBuilder& optional() {
    last_slot().flags |= TENON_SLOT_OPTIONAL;
    return *this;
  }

  /// This input's dtype picks the kernel, instead of the first data input's.
  OperatorBuilder& key() {
    last_slot().flags |= TENON_SLOT_KEY;
    return *this;
  }

  /// The host may give this output the memory of an input. Kernels must be right either way.
  OperatorBuilder& reuses(const char* input) {
    last_slot().reuses = input;
    return *this;
  }

  /// An attribute, whose type is that of its default.
  template <typename T>
  OperatorBuilder& attr(const char* name, const T& default_value) {
    return add_default(name, Argument(name, default_value));
  }

  OperatorBuilder& attr(const char* name, std::initializer_list<int64_t> default_value) {
    return add_default(name, Argument(name, default_value));
  }

  /// An attribute that every call must give. `T` is a type that `Attributes::attr` reads.
  template <typename T>
  OperatorBuilder& required_attr(const char* name) {
    return add_attribute(name, attribute_kind<T>(), nullptr);
  }

  /// An attribute with no default: see `Attributes::has_attr`.
  template <typename T>
  OperatorBuilder& optional_attr(const char* name) {
    TenonAttribute& absent = defaults_.emplace_front();
    absent.struct_size = sizeof(TenonAttribute);
    return add_attribute(name, attribute_kind<T>(), &absent);
  }

  /// The least and greatest number that this attribute, or each of its elements, may be.
  OperatorBuilder& range(double minimum, double maximum = __builtin_inf()) {
    TenonAttributeDef& attribute = last_attribute();
    attribute.has_range = 1;
    attribute.minimum = minimum;
    attribute.maximum = maximum;
    return *this;
  }

  /// The strings that this attribute may be, such as "constant|edge".
  OperatorBuilder& choices(const char* allowed) {
    last_attribute().choices = allowed;
    return *this;
  }

  /// The shape hook may leave sizes open, for the kernel or decomposition to tell.
  OperatorBuilder& data_dependent() { return add_flag(TENON_OPERATOR_DATA_DEPENDENT); }

  /// Calls are never folded, merged, dropped, skipped or reordered.
  OperatorBuilder& side_effects() { return add_flag(TENON_OPERATOR_SIDE_EFFECTS); }

  /// It runs on the host's device, wherever its inputs are.
  OperatorBuilder& on_host() { return add_flag(TENON_OPERATOR_ON_HOST); }

  /// The host converts dtypes with it. It takes one input and one dtype attribute.
  OperatorBuilder& converts() { return add_flag(TENON_OPERATOR_CONVERTS); }

  /// Lets the rewrites that match a trait act on it. A body makes it elementwise by itself.
  OperatorBuilder& trait(OperatorTrait trait) { return add_flag(static_cast<uint32_t>(trait)); }

  /// Only rewrites make it. It is checked like any other, but has no typed function, no name in
  /// Python and no entry in the reference.
  OperatorBuilder& internal() { return add_flag(TENON_OPERATOR_INTERNAL); }

  /// Describes the outputs as parts of input 0, so that the operator copies nothing.
  OperatorBuilder& view(ViewHook hook) {
    hooks_.view = hook;
    return *this;
  }

  /// Computes it from other operators, wherever no kernel takes the call.
  OperatorBuilder& decompose(Decomposition decomposition) {
    hooks_.decompose = decomposition;

    // A Dim declines when it is asked for a number that it lacks.
    return add_flag(TENON_OPERATOR_TAKES_SYMBOLS);
  }

  /// Its gradient, and the inputs and outputs whose elements that reads. Declare those first.
  [[gnu::cold, gnu::noinline]] OperatorBuilder& gradient(
      Gradient function, std::initializer_list<const char*> saved = {}) {
    hooks_.gradient = function;
    for (const char* name : saved) {
      find_slot(name).flags |= TENON_SLOT_SAVED;
    }
    return *this;
  }

  OperatorBuilder& kernel(const char* device, KernelFunction function,
                          const KernelOptions& options = {}) {
    return add_kernel(device, detail::function_kernel(function, options));
  }

  template <PreparedKernel Kernel>
  OperatorBuilder& kernel(const char* device, const KernelOptions& options = {}) {
    return add_kernel(device, detail::prepared_kernel<Kernel>(options));
  }

  /// Makes it elementwise, with a threaded, fusable CPU kernel for the dtypes in `kSet`. `function`
  /// maps one to three elements to one of their type, or to bool. 16-bit floats arrive as float.
  template <DTypeSet kSet = kFloats, typename Function>
  OperatorBuilder& elementwise(Function /*function*/) {
    static_assert(std::is_empty_v<Function>, "an elementwise body must not capture");
    return elementwise_with<kSet>(detail::Unconfigured<Function>());
  }

  /// Like `elementwise`, for the function that `factory(const Attributes&)` returns.
  template <DTypeSet kSet = kFloats, typename Factory>
  OperatorBuilder& elementwise_with(Factory /*factory*/) {
    for (const DType dtype : kDTypes) {
      if (kSet.contains(dtype)) {
        visit_dtype<kSet>(dtype, [&]<typename T>() {
          body("cpu", detail::block_function<T, Factory>(), {.dtypes = dtype});
        });
      }
    }
    return *this;
  }

  /// Makes it elementwise, with a function over blocks for a device with host memory.
  OperatorBuilder& body(const char* device, BlockFunction block, const BodyOptions& options = {}) {
    add_body(device, options).block = block;
    return *this;
  }

  /// Makes it elementwise, with a source expression over its input and attribute names.
  OperatorBuilder& body(const char* device, const char* expression,
                        const BodyOptions& options = {}) {
    add_body(device, options).expression = expression;
    return *this;
  }

  /// Hands the operator to the host. The plugin does this once its author's code has run.
  void submit(TenonContext* context);

 private:
  struct Hooks {
    ShapeHook shape = nullptr;
    DTypeHook dtype = nullptr;
    OutputCounter count = nullptr;
    ViewHook view = nullptr;
    Decomposition decompose = nullptr;
    Gradient gradient = nullptr;
  };

  static const Hooks& hooks_of(const TenonContext* context) {
    return *static_cast<const Hooks*>(context->data);
  }

  void connect_hooks();

  [[noreturn]] void misused(std::string_view what) const {
    throw Failure(TENON_PLUGIN_FAULT, to_text("operator '", definition_.name, "': ", what));
  }

  OperatorBuilder& add_flag(uint32_t flag) {
    definition_.flags |= flag;
    return *this;
  }

  [[gnu::cold, gnu::noinline]] OperatorBuilder& add_slot(std::vector<TenonSlotDef>& slots,
                                                         const char* name, DTypeSet dtypes,
                                                         uint32_t flags) {
    last_slot_ = &slots.emplace_back(TenonSlotDef{.struct_size = sizeof(TenonSlotDef),
                                                  .flags = flags,
                                                  .name = name,
                                                  .dtypes = dtypes.bits,
                                                  .kind = TENON_KIND_TENSOR,
                                                  .revision = revision_,
                                                  .reuses = nullptr});
    return *this;
  }

  [[gnu::cold, gnu::noinline]] TenonSlotDef& last_slot() {
    if (last_slot_ == nullptr) {
      misused("a qualifier comes before any input or output");
    }
    return *last_slot_;
  }

  TenonSlotDef& find_slot(const char* name) {
    for (std::vector<TenonSlotDef>* slots : {&inputs_, &outputs_}) {
      for (TenonSlotDef& slot : *slots) {
        if (std::strcmp(slot.name, name) == 0) {
          return slot;
        }
      }
    }
    misused(to_text("its gradient saves '", name, "', which is no input or output"));
  }

  [[gnu::cold, gnu::noinline]] OperatorBuilder& add_default(const char* name, Argument value) {
    const TenonAttribute& raw =
        defaults_.emplace_front(default_values_.emplace_front(std::move(value)).raw());
    return add_attribute(name, raw.kind, &raw);
  }

  [[gnu::cold, gnu::noinline]] OperatorBuilder& add_attribute(const char* name,
                                                              TenonAttributeKind kind,
                                                              const TenonAttribute* default_value) {
    TenonAttributeDef& attribute = attributes_.emplace_back();
    attribute.struct_size = sizeof(TenonAttributeDef);
    attribute.kind = kind;
    attribute.name = name;
    attribute.default_value = default_value;
    attribute.revision = revision_;
    return *this;
  }

  [[gnu::cold, gnu::noinline]] TenonAttributeDef& last_attribute() {
    if (attributes_.empty()) {
      misused("a qualifier comes before any attribute");
    }
    return attributes_.back();
  }

  [[gnu::cold, gnu::noinline]] OperatorBuilder& add_kernel(const char* device,
                                                           const TenonKernelDef& kernel) {
    kernels_.emplace_back(kernel).device = device;
    return *this;
  }

  [[gnu::cold, gnu::noinline]] TenonBodyDef& add_body(const char* device,
                                                      const BodyOptions& options) {
    add_flag(TENON_OPERATOR_ELEMENTWISE);
    TenonBodyDef& body = bodies_.emplace_back(detail::body_definition(options));
    body.device = device;
    return body;
  }

  Hooks hooks_;
  TenonOperatorDef definition_{};
  int revision_ = 0;
  std::vector<TenonSlotDef> inputs_;
  std::vector<TenonSlotDef> outputs_;
  TenonSlotDef* last_slot_ = nullptr;
  std::vector<TenonAttributeDef> attributes_;
  std::forward_list<Argument> default_values_;
  std::forward_list<TenonAttribute> defaults_;
  std::vector<TenonKernelDef> kernels_;
  std::vector<TenonBodyDef> bodies_;
};

namespace detail {

/// Runs a hook on its context. One that gave no result, as `succeeded` tells, has declined.
template <typename HookContext, typename Call>
TenonStatus run_hook(Call* call, void (*hook)(HookContext&),
                     bool (*succeeded)(const HookContext&) = nullptr) {
  HookContext ctx(*call);
  const TenonStatus status = guarded(call->context, [&] { hook(ctx); });
  return status == TENON_OK && succeeded != nullptr && !succeeded(ctx) ? TENON_DECLINED : status;
}

template <typename Definition>
std::vector<const Definition*> pointers_to(const std::vector<Definition>& definitions) {
  std::vector<const Definition*> pointers;
  pointers.reserve(definitions.size());
  for (const Definition& definition : definitions) {
    pointers.push_back(&definition);
  }
  return pointers;
}

}  // namespace detail

inline void OperatorBuilder::connect_hooks() {
  definition_.data = &hooks_;
  if (hooks_.shape != nullptr) {
    definition_.infer_shapes = [](TenonShapeCall* call) {
      return detail::run_hook(call, hooks_of(call->context).shape);
    };
  }
  if (hooks_.dtype != nullptr) {
    definition_.infer_dtypes = [](TenonDTypeCall* call) {
      return detail::run_hook(call, hooks_of(call->context).dtype);
    };
  }
  if (hooks_.count != nullptr) {
    definition_.count_outputs = [](TenonContext* context, const TenonOperands* operands,
                                   int32_t* count) {
      return detail::guarded(context, [&] {
        const int64_t wanted =
            hooks_of(context).count(Attributes(operands->attributes, operands->attribute_count));
        require(wanted <= INT32_MAX, wanted, " outputs are too many");
        *count = static_cast<int32_t>(wanted);
      });
    };
  }
  if (hooks_.view != nullptr) {
    definition_.view = [](TenonViewCall* call) {
      return detail::run_hook<ViewContext>(
          call, hooks_of(call->context).view,
          [](const ViewContext& ctx) { return ctx.is_complete(); });
    };
  }
  if (hooks_.decompose != nullptr) {
    definition_.decompose = [](TenonBuildCall* call) {
      return detail::run_hook<DecomposeContext>(
          call, hooks_of(call->context).decompose,
          [](const DecomposeContext& ctx) { return ctx.has_results(); });
    };
  }
  if (hooks_.gradient != nullptr) {
    definition_.gradient = [](TenonBuildCall* call) {
      return detail::run_hook(call, hooks_of(call->context).gradient);
    };
  }
}

inline void OperatorBuilder::submit(TenonContext* context) {
  connect_hooks();

  const auto inputs = detail::pointers_to(inputs_);
  const auto outputs = detail::pointers_to(outputs_);
  const auto attributes = detail::pointers_to(attributes_);
  TenonOperatorDef definition = definition_;
  definition.input_count = static_cast<int32_t>(inputs.size());
  definition.output_count = static_cast<int32_t>(outputs.size());
  definition.attribute_count = static_cast<int32_t>(attributes.size());
  definition.inputs = inputs.data();
  definition.outputs = outputs.data();
  definition.attributes = attributes.data();
  detail::check(detail::host->add_operator(context, &definition));

  const auto adopted = [this](auto implementation) {
    implementation.op = definition_.name;
    implementation.op_version = definition_.version;
    implementation.revision = revision_;
    return implementation;
  };
  for (const TenonKernelDef& kernel : kernels_) {
    const TenonKernelDef own = adopted(kernel);
    detail::check(detail::host->add_kernel(context, &own));
  }
  for (const TenonBodyDef& body : bodies_) {
    const TenonBodyDef own = adopted(body);
    detail::check(detail::host->add_body(context, &own));
  }
}

}  // namespace tenon::sdk
