#include <string>

#include "c_api/handles.hpp"

namespace tenon::detail {
namespace {

class CallerAllocator final : public Allocator {
 public:
  explicit CallerAllocator(const TenonRuntimeOptions& options) : options_(options) {}

  void* allocate(size_t bytes, size_t alignment) override {
    return options_.allocate(options_.user, bytes, alignment);
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    options_.deallocate(options_.user, memory, bytes);
  }

 private:
  TenonRuntimeOptions options_;
};

class CallerPool final : public ThreadPool {
 public:
  explicit CallerPool(const TenonRuntimeOptions& options) : options_(options) {}

  [[nodiscard]] int size() const override { return options_.threads; }

  void run(int count, const std::function<void(int)>& task) override {
    using Task = std::function<void(int)>;
    options_.run_tasks(
        options_.user, count,
        [](void* closure, int32_t index) { (*static_cast<const Task*>(closure))(index); },
        const_cast<Task*>(&task));
  }

 private:
  TenonRuntimeOptions options_;
};

void connect_callbacks(const TenonRuntimeOptions& given, RuntimeOptions& options) {
  if (given.log != nullptr) {
    options.log = [log = given.log, user = given.user](LogLevel level, std::string_view message) {
      log(user, static_cast<TenonLogLevel>(level), std::string(message).c_str());
    };
  }

  if ((given.allocate == nullptr) != (given.deallocate == nullptr)) {
    reject("'allocate' and 'deallocate' must be given together");
  }
  if (given.allocate != nullptr) {
    options.allocator = std::make_shared<CallerAllocator>(given);
  }

  if (given.run_tasks != nullptr && given.threads < 1) {
    reject("'run_tasks' needs the number of its 'threads'");
  }
  if (given.run_tasks != nullptr) {
    options.thread_pool = std::make_shared<CallerPool>(given);
  }
}

RuntimeOptions runtime_options_from(const TenonRuntimeOptions& given) {
  RuntimeOptions options{.threads = given.threads,
                         .memory_budget = given.memory_budget,
                         .search_plugins = given.skips_installed_plugins == 0,
                         .strict_placement = given.strict_placement != 0};
  for (const char* folder :
       list_of(given.plugin_folders, given.plugin_folder_count, "plugin_folders")) {
    options.plugin_folders.emplace_back(required(folder, "a plugin folder"));
  }
  for (const auto [name, value] :
       list_of(given.plugin_options, given.plugin_option_count, "plugin_options")) {
    options.plugin_options[required(name, "an option's name")] = required(value, name);
  }
  connect_callbacks(given, options);
  return options;
}

}  // namespace

Device device_named(const Runtime& runtime, const char* name) {
  return name == nullptr ? Device(runtime) : runtime.device(name);
}

}  // namespace tenon::detail

TenonError* tenon_runtime_create(const TenonRuntimeOptions* options, TenonRuntime** runtime) {
  using namespace tenon::detail;
  return give(runtime, "runtime", [&] {
    return tenon::Runtime(runtime_options_from(read_options(options, "options")));
  });
}

TenonError* tenon_runtime_load_plugin(TenonRuntime* runtime, const char* path) {
  using namespace tenon::detail;
  return guard([&] { held(runtime, "runtime").load(required(path, "path")); });
}

TenonError* tenon_runtime_list_plugins(const TenonRuntime* runtime,
                                       void (*visit)(void* user, const TenonPluginInfo* plugin),
                                       void* user) {
  using namespace tenon::detail;
  return guard([&] {
    required(visit, "visit");
    for (const tenon::PluginInfo& plugin : held(runtime, "runtime").plugins()) {
      const std::string status(name_of(plugin.status));
      const TenonPluginInfo info{.struct_size = sizeof(TenonPluginInfo),
                                 .name = plugin.name.c_str(),
                                 .version = plugin.version.c_str(),
                                 .path = plugin.path.c_str(),
                                 .status = status.c_str(),
                                 .reason = plugin.reason.c_str()};
      visit(user, &info);
    }
  });
}

TenonError* tenon_runtime_trim(TenonRuntime* runtime) {
  using namespace tenon::detail;
  return guard([&] { held(runtime, "runtime").trim(); });
}
