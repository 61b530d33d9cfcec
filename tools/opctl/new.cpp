#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <string_view>

#include "opctl/command.hpp"

namespace tenon::opctl {
namespace {

namespace fs = std::filesystem;

/// One file of sdk/templates.
struct TemplateFile {
  std::string_view language;
  std::string_view name;
  std::string_view text;
};

constexpr std::array kTemplateFiles = {
#include "template_files.inc"
};

/// What the templates call the plugin. They are real code, which the tests build as it stands.
constexpr std::string_view kPlaceholder = "my_plugin";

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  for (size_t place = text.find(old_part); place != std::string::npos;
       place = text.find(old_part, place + new_part.size())) {
    text.replace(place, old_part.size(), new_part);
  }
  return text;
}

/// A plugin's name is its operators' namespace, and so an identifier.
std::string plugin_name_for(const fs::path& folder) {
  const std::string name = replaced(folder.filename().string(), "-", "_");
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, in_word)) {
    throw UsageError(
        fmt::format("'{}' cannot name a plugin: start with a letter, and go on with letters, "
                    "digits, '_' or '-'",
                    folder.filename().string()));
  }
  return name;
}

void require_unused(const std::string& name, const Runtime& runtime) {
  for (const PluginInfo& plugin : runtime.plugins()) {
    if (plugin.name == name && plugin.status != PluginInfo::Status::refused) {
      throw std::runtime_error(
          fmt::format("the name '{}' is taken by the plugin {}", name, plugin.path.string()));
    }
  }
}

/// A template's text for one plugin. Unless CMake finds another Tenon, it takes this program's.
std::string filled_in(std::string_view text, const std::string& name) {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  return replaced(replaced(std::string(text), kPlaceholder, name), "Tenon 1.0 REQUIRED",
                  fmt::format("Tenon 1.0 REQUIRED PATHS [[{}]]", prefix.string()));
}

/// Writes all the files or none, as a folder with some would block the next attempt.
void write_templates(const fs::path& folder, const std::string& name, std::string_view language) {
  std::vector<fs::path> written;
  try {
    for (const TemplateFile& file : kTemplateFiles) {
      if (file.language == language) {
        write_file(folder / file.name, filled_in(file.text, name));
        written.push_back(folder / file.name);
      }
    }
  } catch (const Error&) {
    for (const fs::path& file : written) {
      fs::remove(file);
    }
    throw;
  }
}

class NewCommand : public Command {
 public:
  Options options() override {
    return {{.name = "NAME",
             .target = &folder_,
             .help = "The folder to write; its last part names the plugin",
             .required = true},
            {.name = "--lang",
             .target = &language_,
             .help = "The plugin's language (default: c++)",
             .value = "c++|c",
             .choices = {"c++", "c"}}};
  }

  void run(const Settings& settings) override {
    const fs::path folder = (fs::path(folder_) / "").lexically_normal().parent_path();
    const std::string name = plugin_name_for(folder);
    if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
      throw std::runtime_error(fmt::format("{} exists already", folder.string()));
    }
    require_unused(name, settings.open_runtime());

    fs::create_directories(folder);
    write_templates(folder, name, language_ == "c" ? "c" : "cpp");
    fmt::print(
        "Wrote the plugin '{0}'. Build and check it with:\n\n"
        "  cmake -S {1} -B {1}/build && cmake --build {1}/build\n"
        "  opctl check {1}/build/lib{0}.so\n\n"
        "Its pyproject.toml lets pip install it for Python.\n",
        name, folder.string());
  }

 private:
  std::string folder_;
  std::string language_ = "c++";
};

const CommandRegistration<NewCommand> kNew(
    "new", {.summary = "Write a folder with a plugin that builds and passes its check",
            .examples = {"opctl new acme", "opctl new acme --lang c"},
            .reports = false});

}  // namespace
}  // namespace tenon::opctl
