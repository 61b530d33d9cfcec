#include "routines.hpp"

#include <string>
#include <tenon/plugin.hpp>

namespace tenon::quant {

const Routines& choose_routines(const sdk::Context& ctx) {
  const auto wanted = ctx.option("quant.instructions");
  if (!wanted) {
    return supported_routines().back();
  }

  std::string names;
  for (const Routines& routines : supported_routines()) {
    if (*wanted == routines.name) {
      return routines;
    }
    names += sdk::to_text(names.empty() ? "" : ", ", routines.name);
  }
  sdk::fail("the option 'quant.instructions' is '", *wanted, "', but this processor has only ",
            names);
}

}  // namespace tenon::quant
