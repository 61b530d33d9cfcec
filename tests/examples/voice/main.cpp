// Prints when someone speaks in a WAV file, by Silero's model. A session carries what it has heard.

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <optional>
#include <sndfile.hh>
#include <span>
#include <stdexcept>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace {

/// The model hears 32 ms at a time, after the last 4 ms of what came before.
constexpr int kChunkMilliseconds = 32;
constexpr int kContextMilliseconds = 4;

/// Speech starts above the first probability, and goes on until one falls below the second.
constexpr float kStartsAbove = 0.5F;
constexpr float kStopsBelow = 0.35F;

class Listener {
 public:
  Listener(const char* model, int64_t rate)
      : session_(runtime_.compile(runtime_.read_graph(model), {.state = {{"state", "stateN"}}})
                     .session()),
        rate_(runtime_.tensor(rate)),
        context_(rate / 1000 * kContextMilliseconds),
        window_(context_ + (rate / 1000 * kChunkMilliseconds)) {}

  /// Where the next samples go.
  std::span<float> chunk() { return std::span(window_).subspan(context_); }

  /// How likely it is that the chunk holds speech.
  float listen() {
    const tenon::Tensor input = runtime_.tensor<float>(window_, {1, std::ssize(window_)});
    std::copy(window_.end() - context_, window_.end(), window_.begin());
    return session_({{"input", input}, {"sr", rate_}})["output"].item<float>();
  }

 private:
  tenon::Runtime runtime_;
  tenon::Session session_;
  tenon::Tensor rate_;
  int64_t context_;
  std::vector<float> window_;
};

SndfileHandle open_sound(const std::string& path) {
  SndfileHandle sound(path);
  if (sound.error() != SF_ERR_NO_ERROR) {
    throw std::runtime_error("cannot read " + path + ": " + sound.strError());
  }
  if (sound.samplerate() != 8000 && sound.samplerate() != 16000) {
    throw std::runtime_error(path + " has " + std::to_string(sound.samplerate()) +
                             " samples a second, but the model needs 8000 or 16000");
  }
  return sound;
}

/// Reads the mean of the channels, and fills up with silence. Gives the number of samples read.
int64_t read_mono(SndfileHandle& sound, std::span<float> chunk) {
  const int channels = sound.channels();
  std::vector<float> frames(chunk.size() * channels);
  const int64_t count = sound.readf(frames.data(), std::ssize(chunk));
  for (size_t sample = 0; sample < chunk.size(); ++sample) {
    const float* frame = &frames[sample * channels];
    chunk[sample] = std::reduce(frame, frame + channels) / static_cast<float>(channels);
  }
  return count;
}

void print_speech(const char* model, const char* path) {
  SndfileHandle sound = open_sound(path);
  Listener listener(model, sound.samplerate());

  int64_t position = 0;
  std::optional<int64_t> start;
  const auto print_segment = [&] {
    const double rate = sound.samplerate();
    std::cout << std::fixed << std::setprecision(3) << "speech from " << *start / rate << " to "
              << position / rate << " s\n";
    start.reset();
  };

  while (const int64_t count = read_mono(sound, listener.chunk())) {
    const float probability = listener.listen();
    if (!start && probability > kStartsAbove) {
      start = position;
    } else if (start && probability < kStopsBelow) {
      print_segment();
    }
    position += count;
  }
  if (start) {
    print_segment();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: find_speech silero.onnx SOUND.wav\n";
    return 2;
  }
  print_speech(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
