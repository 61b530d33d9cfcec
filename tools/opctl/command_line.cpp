#include "opctl/command_line.hpp"

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdlib>
#include <type_traits>

namespace tenon::opctl {
namespace {

constexpr const char* kFooter =
    "Run 'opctl COMMAND --help' for a command's options and examples.\n"
    "Exit status: 0 success, 1 a reported failure, 2 wrong usage.";

CLI::Validator at_least(double minimum) {
  const auto complaint = [minimum](const std::string& text) {
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    const bool is_valid = !text.empty() && *end == '\0' && std::isfinite(number);
    return is_valid && number >= minimum
               ? std::string()
               : "'" + text + "' is not a number of at least " + CLI::detail::to_string(minimum);
  };
  return {complaint, ""};
}

/// A named option takes one whole value each time. As a list it would take a positional argument
/// that follows it, and split a value such as "[3, 0]".
CLI::Option* add_repeatable(CLI::App& app, const Option& option, std::vector<std::string>& values) {
  if (!option.name.starts_with('-')) {
    return app.add_option(option.name, values, option.help);
  }
  const auto append = [&values](const std::string& value) { values.push_back(value); };
  return app.add_option_function<std::string>(option.name, append, option.help)->trigger_on_parse();
}

void declare(CLI::App& app, const Option& option) {
  const auto add = [&]<typename T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(option.name, *target, option.help);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return add_repeatable(app, option, *target);
    } else {
      return app.add_option(option.name, *target, option.help);
    }
  };
  CLI::Option* added = std::visit(add, option.target);

  added->required(option.required)->option_text(option.value.empty() ? " " : option.value);
  if (option.help.empty()) {
    added->group("");
  }
  if (!option.choices.empty()) {
    added->check(CLI::IsMember(option.choices));
  }
  if (option.minimum) {
    added->check(at_least(*option.minimum));
  }
}

void declare(CLI::App& app, const RegisteredCommand& entry, Settings& settings) {
  for (const Option& option : entry.command->options()) {
    declare(app, option);
  }
  declare(app, {"--plugin", &settings.plugins, "Load this plugin too; repeatable", "FILE"});
  declare(app, {"--option", &settings.plugin_options, "Set an option that plugins read; repeatable",
                "KEY=VALUE"});
  if (entry.help.reports) {
    declare(app, {"--json", &settings.json, "Report in JSON"});
  }

  std::string footer = "Examples:";
  for (const std::string& example : entry.help.examples) {
    footer += "\n  " + example;
  }
  app.footer(footer);
}

void require_known_command(const std::string& word) {
  if (word.starts_with('-') || commands().contains(word)) {
    return;
  }

  std::vector<std::string> names;
  for (const auto& [name, entry] : commands()) {
    names.push_back(name);
  }
  throw UsageError("there is no command '" + word + "'" + did_you_mean(word, names) +
                   "\nRun 'opctl --help' for the commands.");
}

}  // namespace

std::map<std::string, RegisteredCommand>& commands() {
  static std::map<std::string, RegisteredCommand> registered;
  return registered;
}

Command* parse_command_line(int argc, const char* const* argv, Settings& settings) {
  CLI::App app("Inspects, runs and checks Tenon's operators, plugins and models.", "opctl");
  app.set_version_flag("--version", "opctl " TENON_VERSION);
  app.require_subcommand(0, 1);
  app.footer(kFooter);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->right_column_width(70);
  for (const auto& [name, entry] : commands()) {
    declare(*app.add_subcommand(name, entry.help.summary)->group("COMMANDS"), entry, settings);
  }

  const std::string word = argc > 1 ? argv[1] : "--";
  require_known_command(word);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::string command = commands().contains(word) ? word + " " : "";
    throw UsageError(std::string(error.what()) + "\nRun 'opctl " + command + "--help' for usage.");
  }

  if (app.get_subcommands().empty()) {
    throw UsageError("a command is required\n\n" + app.help());
  }
  return commands().at(app.get_subcommands().front()->get_name()).command.get();
}

}  // namespace tenon::opctl
