#pragma once

#include "opctl/command.hpp"

namespace tenon::opctl {

/// Fills in `settings` and the options of the command that the arguments name, which it returns.
/// Returns null if they only ask for help or the version, which it prints.
Command* parse_command_line(int argc, const char* const* argv, Settings& settings);

}  // namespace tenon::opctl
