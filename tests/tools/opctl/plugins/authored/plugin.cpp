#include "mistake.hpp"

TENON_PLUGIN(authored, "1.0.0", plugin) {
  chosen_mistake = plugin.context().option("mistake").value_or("");
}
