#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "opctl/settings.hpp"  // IWYU pragma: export

namespace tenon::opctl {

/// A mistake in the command line itself. It gives exit status 2, and any other exception 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One option or positional argument, and the variable that it sets.
struct Option {
  /// A bool makes it a flag, and a vector makes it repeatable.
  using Target = std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*>;

  /// "--device", "-o,--output", or without dashes a positional argument such as "MODEL".
  std::string name;
  Target target;

  /// Without it, the option is left out of `--help`.
  std::string help;

  /// What `--help` calls its value, such as "FILE".
  std::string value = {};

  bool required = false;
  std::vector<std::string> choices = {};
  std::optional<double> minimum = std::nullopt;
};

using Options = std::vector<Option>;

/// One verb of opctl. A new one is a single file: a subclass, and a `CommandRegistration` of it.
class Command {
 public:
  virtual ~Command() = default;

  /// Its options, which point into this object.
  virtual Options options() = 0;

  /// Does the work, and throws if that fails.
  virtual void run(const Settings& settings) = 0;
};

/// What `--help` says of a command.
struct CommandHelp {
  std::string summary;

  /// Whole command lines.
  std::vector<std::string> examples;

  /// Whether it takes `--json`.
  bool reports = true;
};

struct RegisteredCommand {
  CommandHelp help;
  std::unique_ptr<Command> command;
};

/// Every command, by name.
std::map<std::string, RegisteredCommand>& commands();

/// A variable of this type at namespace scope adds the command `T`.
template <typename T>
struct CommandRegistration {
  CommandRegistration(const char* name, const CommandHelp& help) {
    commands()[name] = {.help = help, .command = std::make_unique<T>()};
  }
};

}  // namespace tenon::opctl
