// Feeds each file of a folder to the parser that its extension names.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "parsers.hpp"

int main(int count, char** arguments) try {
  int replayed = 0;
  for (const auto& entry : std::filesystem::directory_iterator(count > 1 ? arguments[1] : ".")) {
    std::cout << entry.path().filename() << '\n' << std::flush;
    std::ostringstream bytes;
    bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    tenon::test::feed_parser(entry.path().extension().string().substr(1),
                             std::as_bytes(std::span(bytes.view())));
    ++replayed;
  }
  return replayed > 0 ? 0 : 1;
} catch (const std::exception& exception) {
  std::cerr << exception.what() << '\n';
  return 1;
}
