// A host shaped like a server. Each line of its input is a request: the features of one row.

#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <vector>

#include "service.hpp"

namespace {

using namespace std::chrono_literals;

void serve(const server::Service& service) {
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    const std::vector<float> features{std::istream_iterator<float>(words), {}};

    float score = 0;
    const server::Status status =
        words.eof() ? service.score(features, {&score, 1},
                                    {.deadline = std::chrono::steady_clock::now() + 10s})
                    : server::Status::bad_request;
    std::cout << static_cast<int>(status);
    if (status == server::Status::ok) {
      std::cout << ' ' << score;
    }
    std::cout << '\n' << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::ifstream file(argc == 3 ? argv[2] : "", std::ios::binary);
  if (!file) {
    std::cerr << "usage: example_server PLUGIN_FOLDER MODEL < requests\n";
    return 2;
  }
  const std::string model{std::istreambuf_iterator<char>(file), {}};

  const auto log = [](tenon::LogLevel level, std::string_view message) {
    if (level == tenon::LogLevel::warning) {
      std::cerr << message << '\n';
    }
  };
  const server::Service service(std::as_bytes(std::span(model)), argv[2],
                                {.plugin_folder = argv[1], .log = log});
  service.warm(1);
  serve(service);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
