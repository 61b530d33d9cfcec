/// Large files of weights are mapped, as copying them would delay the first result. Another program
/// may then change them under a run, which must end with an error: no crash, and no wrong result.
#pragma once

#include <filesystem>
#include <tenon/tenon.hpp>

namespace tenon::opctl {

/// For `ReadOptions::may_map`: whether a file is worth mapping. If so, it is watched from now on.
bool watch_if_large(const std::filesystem::path& file);

/// Throws if a watched file has changed.
void check_mapped_files();

/// Outputs that no longer depend on a watched file, and were made before any changed.
NamedTensors apart_from_mapped_files(const NamedTensors& outputs);

}  // namespace tenon::opctl
