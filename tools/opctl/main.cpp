#include <cstdio>
#include <exception>
#include <new>
#include <stdexcept>

#include "opctl/command_line.hpp"
#include "opctl/terminal.hpp"

int main(int argc, char** argv) {
  using namespace tenon::opctl;
  constexpr int kFailure = 1;
  constexpr int kWrongUsage = 2;

  try {
    Settings settings;
    if (Command* command = parse_command_line(argc, argv, settings)) {
      command->run(settings);
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw std::runtime_error("the output could not be written");
    }
    return 0;
  } catch (const UsageError& error) {
    print_diagnostic("error", error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    print_diagnostic("error", "out of memory");
  } catch (const std::exception& error) {
    print_diagnostic("error", error.what());
  }
  return kFailure;
}
