#include <tenon/core/files.hpp>

#include "base/stream.hpp"

namespace tenon {

void write_file(const std::filesystem::path& file, std::string_view bytes) {
  const std::unique_ptr<detail::Stream> sink = detail::create_file(file);
  sink->write(0, bytes.data(), bytes.size());
  sink->commit();
}

}  // namespace tenon
