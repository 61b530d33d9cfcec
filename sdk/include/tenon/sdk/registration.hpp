#pragma once

#include <tenon/abi.h>

#include <cstddef>
#include <forward_list>
#include <tenon/sdk/operator.hpp>
#include <utility>

namespace tenon::sdk {

using Rewrite = void (*)(RewriteContext&);

/// The stages of the project's rewrites, as abi.h describes them. Any number between will do too.
namespace stages {
inline constexpr int kCleanUp = TENON_STAGE_CLEAN_UP;
inline constexpr int kRecognition = TENON_STAGE_RECOGNITION;
inline constexpr int kEpilogue = TENON_STAGE_EPILOGUE;
inline constexpr int kLayout = TENON_STAGE_LAYOUT;
inline constexpr int kJoining = TENON_STAGE_JOINING;
}  // namespace stages

/// When a rewrite is tried.
struct RewriteOptions {
  const char* device = nullptr;  ///< Null for every device.
  int stage = stages::kCleanUp;  ///< Stages run in rising order, each until nothing changes.

  /// Whether the rule may be shown sizes as symbols, so that it runs once for many shapes.
  bool takes_symbols = false;
};

/// Collects what a plugin offers to one runtime, and lives as long as that runtime.
class Plugin : public detail::AuthorState {
 public:
  explicit Plugin(TenonContext* context) : context_(context) {}

  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;

  ~Plugin() {
    for (const Kept& kept : kept_) {
      kept.destroy(kept.object);
    }
  }

  /// Starts an operator. Both hooks are mandatory.
  [[gnu::cold, gnu::noinline]] OperatorBuilder& op(const char* name, ShapeHook shape,
                                                   DTypeHook dtype) {
    return operators_.emplace_front(name, shape, dtype);
  }

  void op(const char* name, std::nullptr_t shape, DTypeHook dtype) = delete;
  void op(const char* name, ShapeHook shape, std::nullptr_t dtype) = delete;

  /// Adds a kernel to any plugin's operator.
  void kernel(const char* op, const char* device, KernelFunction function,
              const KernelOptions& options = {}) {
    add_kernel(op, device, detail::function_kernel(function, options));
  }

  template <PreparedKernel Kernel>
  void kernel(const char* op, const char* device, const KernelOptions& options = {}) {
    add_kernel(op, device, detail::prepared_kernel<Kernel>(options));
  }

  /// Adds a source expression to any plugin's elementwise operator.
  void body(const char* op, const char* device, const char* expression,
            const BodyOptions& options = {}) {
    TenonBodyDef definition = detail::body_definition(options);
    definition.op = op;
    definition.device = device;
    definition.expression = expression;
    detail::check(detail::host->add_body(context_, &definition));
  }

  /// Adds a rule that the compiler tries on every call of `op`.
  void rewrite(const char* name, const char* op, Rewrite rule, const RewriteOptions& options = {}) {
    add_rewrite(name, op, 0, rule, options);
  }

  /// Adds a rule that the compiler tries on every call of any plugin's operator that has a trait.
  void rewrite(const char* name, OperatorTrait trait, Rewrite rule,
               const RewriteOptions& options = {}) {
    add_rewrite(name, "", static_cast<uint64_t>(trait), rule, options);
  }

  /// Makes the one object that `Context::state<T>` gives to this runtime's callbacks.
  template <typename T, typename... Parameters>
  T& emplace_state(Parameters&&... parameters) {
    if (object != nullptr) {
      throw Failure(TENON_PLUGIN_FAULT, "a plugin has only one state object");
    }
    T& state = keep<T>(std::forward<Parameters>(parameters)...);
    object = &state;
    return state;
  }

  /// Makes an object that lives as long as the runtime.
  template <typename T, typename... Parameters>
  T& keep(Parameters&&... parameters) {
    Kept& kept = kept_.emplace_front();
    kept.destroy = [](void* owned) { delete static_cast<T*>(owned); };
    kept.object = new T(std::forward<Parameters>(parameters)...);
    return *static_cast<T*>(kept.object);
  }

  /// The entry point's context, for options and logging while the plugin loads.
  [[nodiscard]] Context context() const { return Context(context_); }

  /// Hands the operators to the host.
  void submit() {
    for (OperatorBuilder& op : operators_) {
      op.submit(context_);
    }
  }

 private:
  struct Kept {
    void* object = nullptr;
    void (*destroy)(void*) = nullptr;
  };

  static TenonStatus apply_rewrite(TenonBuildCall* call) {
    return detail::run_hook<RewriteContext>(
        call, reinterpret_cast<Rewrite>(call->context->data),
        [](const RewriteContext& ctx) { return ctx.has_results(); });
  }

  void add_rewrite(const char* name, const char* op, uint64_t traits, Rewrite rule,
                   const RewriteOptions& options) {
    const TenonRewriteDef definition{
        .struct_size = sizeof(TenonRewriteDef),
        .stage = options.stage,
        .name = name,
        .op = op,
        .device = options.device,
        .data = reinterpret_cast<void*>(rule),
        .apply = &apply_rewrite,
        .flags = options.takes_symbols ? uint64_t{TENON_REWRITE_TAKES_SYMBOLS} : 0,
        .traits = traits};
    detail::check(detail::host->add_rewrite(context_, &definition));
  }

  void add_kernel(const char* op, const char* device, TenonKernelDef definition) {
    definition.op = op;
    definition.device = device;
    detail::check(detail::host->add_kernel(context_, &definition));
  }

  TenonContext* context_;
  std::forward_list<OperatorBuilder> operators_;
  std::forward_list<Kept> kept_;
};

namespace detail {

/// One file's share of a plugin. The shares of a library link themselves into a list.
struct [[gnu::visibility("hidden")]] Registration {
  explicit Registration(void (*function)(Plugin&)) noexcept : run(function), next(first) {
    first = this;
  }

  static inline const Registration* first = nullptr;

  void (*run)(Plugin&);
  const Registration* next;
};

[[gnu::visibility("hidden")]] inline TenonStatus enter(const TenonHost* table,
                                                       TenonPluginCall* call,
                                                       void (*define)(Plugin&)) noexcept {
  // Written once, as another runtime's threads may be reading it.
  [[maybe_unused]] static const TenonHost* const stored = host = table;

  return guarded(call->context, [&] {
    auto* plugin = new Plugin(call->context);
    call->state = static_cast<AuthorState*>(plugin);
    call->release = [](void* state) {
      delete static_cast<Plugin*>(static_cast<AuthorState*>(state));
    };

    define(*plugin);
    for (const Registration* share = Registration::first; share != nullptr; share = share->next) {
      share->run(*plugin);
    }
    plugin->submit();
  });
}

}  // namespace detail
}  // namespace tenon::sdk

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and string literals.

/// Defines a plugin's manifest and entry point, in one of its files. The block that follows gets a
/// Plugin named `plugin`. A last argument may add manifest lines, such as TENON_USES("layout").
#define TENON_PLUGIN(name, version, ...) TENON_DEFINE_PLUGIN(name, version, __VA_ARGS__, "", )

#define TENON_DEFINE_PLUGIN(name, version, plugin, lines, ...)                              \
  TENON_MANIFEST(#name, version, lines);                                                    \
  static void tenon_define_plugin(::tenon::sdk::Plugin& plugin);                            \
  extern "C" TenonStatus tenon_plugin_entry(const TenonHost* host, TenonPluginCall* call) { \
    return ::tenon::sdk::detail::enter(host, call, &tenon_define_plugin);                   \
  }                                                                                         \
  static void tenon_define_plugin([[maybe_unused]] ::tenon::sdk::Plugin& plugin)

/// Adds to the plugin from any other of its files, so that no central list is needed.
#define TENON_REGISTER(plugin) TENON_REGISTER_NUMBERED(plugin, __COUNTER__)
#define TENON_REGISTER_NUMBERED(plugin, number) TENON_DEFINE_REGISTRATION(plugin, number)

#define TENON_DEFINE_REGISTRATION(plugin, number)                                                 \
  [[gnu::cold]] static void tenon_register_##number(::tenon::sdk::Plugin& plugin);                \
  static const ::tenon::sdk::detail::Registration tenon_share_##number(&tenon_register_##number); \
  static void tenon_register_##number(::tenon::sdk::Plugin& plugin)

// NOLINTEND(bugprone-macro-parentheses)
