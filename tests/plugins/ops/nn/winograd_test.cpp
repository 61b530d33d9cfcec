// Each output of a 3x3 convolution must be as good as a direct sum over its own window.
#include <cmath>
#include <functional>
#include <limits>

#include "sliding.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kChannels = 32;
constexpr int64_t kSide = 14;
constexpr double kLargest = std::numeric_limits<float>::max();

const Sliding kWindows = {.input = {kSide, kSide}, .kernel = {3, 3}, .pads = {1, 1, 1, 1}};

/// Changes noise by its place in a tensor of four axes.
using Edit = std::function<double(double noise, int64_t outer, int64_t channel, int64_t row,
                                  int64_t column)>;

double unchanged(double noise, int64_t, int64_t, int64_t, int64_t) { return noise; }

Tensor edited(int64_t outer, int64_t channels, int64_t side, const Edit& edit) {
  const Shape shape{outer, channels, side, side};
  std::vector<double> elements = noise(shape, side).to_doubles();
  for (int64_t index = 0; index < shape.count(); ++index) {
    const int64_t plane = index / side / side;
    elements[index] = edit(elements[index], plane / channels, plane % channels, index / side % side,
                           index % side);
  }
  return floats(shape, elements);
}

/// Checks that each output is within `tolerance` times the sum of its own terms' magnitudes, with
/// the weight as an input and as a constant.
void expect_local(const Edit& image, const Edit& filter, double tolerance = 2e-5,
                  int64_t channels = kChannels, int64_t filters = 16) {
  const Tensor x = edited(1, channels, kSide, image);
  const Tensor weight = edited(filters, channels, 3, filter);
  const std::vector<double> pixels = x.to_doubles();
  const std::vector<double> taps = weight.to_doubles();

  constexpr int64_t kPlane = kSide * kSide;
  std::vector<double> sums(filters * kPlane);
  std::vector<double> masses(sums.size());
  for (const Link& link : kWindows.links()) {
    for (int64_t kernel = 0; kernel < filters * channels; ++kernel) {
      const double term =
          pixels[(kernel % channels * kPlane) + link.input] * taps[(kernel * 9) + link.tap];
      sums[(kernel / channels * kPlane) + link.output] += term;
      masses[(kernel / channels * kPlane) + link.output] += std::abs(term);
    }
  }

  const Program program = [&](const Tensors& in) {
    return Tensors{apply_op("conv", {in[0], weight}, kWindows.attributes())};
  };
  for (const Mode mode : {Mode::eager, Mode::compiled}) {
    const std::vector<double> y = run_in(mode, program, {x})[0].to_doubles();
    for (size_t index = 0; index < y.size(); ++index) {
      const double allowed = std::isfinite(masses[index]) ? tolerance * masses[index] : 0;
      ASSERT_THAT(y[index], testing::NanSensitiveDoubleNear(sums[index], allowed))
          << "at " << index << " in the " << name_of(mode) << " mode";
    }
  }
}

TEST(Winograd, KeepsAnOutlierToItsOwnWindows) {
  for (const double outlier : {1e3, 1e9, -kLargest / 64, double{INFINITY}, double{NAN}}) {
    for (const int64_t spoilt_channels : {int64_t{1}, kChannels}) {
      SCOPED_TRACE(outlier);
      expect_local(
          [&](double noise, int64_t, int64_t channel, int64_t row, int64_t column) {
            return row == 5 && column == 8 && channel < spoilt_channels ? outlier : noise;
          },
          unchanged);
    }
  }
}

TEST(Winograd, KeepsAnOutlierToItsOwnWindowsInAWideLayer) {
  const Edit image = [](double noise, int64_t, int64_t, int64_t row, int64_t column) {
    return row == 13 && column == 4 ? 1e9 : noise;
  };
  expect_local(image, unchanged, 2e-5, 130, 130);
}

TEST(Winograd, SumsAWindowOfZerosToZero) {
  expect_local([](double noise, int64_t, int64_t, int64_t row,
                  int64_t column) { return row > 2 && row < 6 && column > 4 ? 0 : noise; },
               unchanged);
}

TEST(Winograd, SumsWholeNumbersExactly) {
  const Edit ones = [](auto...) { return 1; };
  const Edit whole = [](double noise, auto...) { return std::round(100 * noise); };
  const Edit sixteenths = [](double noise, auto...) { return std::round(100 * noise) / 16; };
  expect_local(ones, ones, 0);
  expect_local(whole, whole, 0);
  expect_local(whole, sixteenths, 0);
}

TEST(Winograd, IsNotMisledByALargeChannel) {
  const Edit image = [](double noise, int64_t, int64_t channel, int64_t row, int64_t) {
    if (channel < 4) {
      return 1e8;
    }
    return row > 2 && row < 6 ? 0 : noise;
  };
  for (const double heed : {0.0, 1e-12}) {
    expect_local(image, [&](double noise, int64_t filter, int64_t channel, auto...) {
      return filter == 3 && channel < 4 ? heed * noise : noise;
    });
  }
}

TEST(Winograd, LetsNoPixelThroughATapThatIsZero) {
  const Edit stripes = [](double noise, int64_t, int64_t, int64_t row, int64_t) {
    return row % 3 == 0 ? 1e8 * noise : noise;
  };
  expect_local(stripes, [](double noise, int64_t filter, int64_t, int64_t row, int64_t) {
    return filter == 5 && row == 2 ? 0 : noise;
  });
  expect_local(stripes, [](double noise, int64_t, int64_t, int64_t row, int64_t column) {
    return row == 1 && column == 1 ? noise : 1e-9 * noise;
  });
}

TEST(Winograd, SumsSparseOperandsDirectly) {
  const Edit one_hot = [](double, int64_t, int64_t channel, int64_t row, int64_t column) {
    return channel == ((7 * row) + column) % kChannels ? 1 : 0;
  };
  const auto pruned = [](double share) -> Edit {
    return [=](double noise, auto...) { return std::abs(noise) < share ? 0 : noise; };
  };
  expect_local(one_hot, pruned(0.8));
  expect_local(pruned(0.995), pruned(0.1));
}

TEST(Winograd, NeitherOverflowsNorSpreadsAnInfiniteWeight) {
  expect_local([](double noise, auto...) { return noise * kLargest; },
               [](double noise, auto...) { return noise / 1000; });
  expect_local([](double noise, auto...) { return noise / 1000; },
               [](double noise, auto...) { return noise * kLargest; });
  expect_local(unchanged,
               [](double noise, int64_t filter, int64_t channel, int64_t row, int64_t column) {
                 return filter + channel == 0 && row == 1 && column == 1 ? INFINITY : noise;
               });
}

TEST(Winograd, ServesOrdinaryNoise) {
  const Runtime direct({.plugin_options = {{"nn.conv.skip", "winograd"}}});
  const Tensors inputs = {edited(1, kChannels, kSide, unchanged),
                          edited(16, kChannels, 3, unchanged)};
  const Tensor sums =
      apply_op("conv", {inputs[0].to(direct), inputs[1].to(direct)}, kWindows.attributes());
  const std::vector<double> others = apply_op("conv", inputs, kWindows.attributes()).to_doubles();

  // Only another algorithm rounds most outputs differently.
  const std::vector<double> expected = sums.to_doubles();
  size_t same = 0;
  for (size_t index = 0; index < expected.size(); ++index) {
    same += expected[index] == others[index] ? 1 : 0;
  }
  EXPECT_LT(same, expected.size() / 4);
  expect_local(unchanged, unchanged, 2e-6);
}

}  // namespace
}  // namespace tenon::test
