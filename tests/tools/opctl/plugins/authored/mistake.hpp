// Operators such as authors write. They are sound, unless the option "mistake" names one to make.
#pragma once

#include <string>
#include <tenon/plugin.hpp>

inline std::string chosen_mistake;

inline bool makes(const char* mistake) { return chosen_mistake == mistake; }
