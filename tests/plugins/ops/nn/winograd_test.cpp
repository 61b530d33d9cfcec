// Each output must be as good as a direct sum over its own window, on squares and on lines.
#include <cmath>
#include <functional>
#include <limits>

#include "sliding.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kChannels = 32;
constexpr int64_t kSide = 14;
constexpr double kLargest = std::numeric_limits<float>::max();

const std::vector<Sliding> kWindows = {
    {.input = {kSide, kSide}, .kernel = {3, 3}, .pads = {1, 1, 1, 1}},
    {.input = {kSide, kSide}, .kernel = {1, 10}, .pads = {0, 4, 0, 5}},
    {.input = {kSide, kSide}, .kernel = {1, 8}, .pads = {0, 7, 0, 7}, .dilations = {1, 2}}};

/// Changes noise by its place in a tensor of four axes.
using Edit = std::function<double(double noise, int64_t outer, int64_t channel, int64_t row,
                                  int64_t column)>;

double unchanged(double noise, int64_t, int64_t, int64_t, int64_t) { return noise; }

Tensor edited(int64_t outer, int64_t channels, const Sizes& plane, const Edit& edit) {
  const Shape shape = batch_shape(outer, channels, plane);
  const int64_t width = plane[1];
  std::vector<double> elements = noise(shape, width).to_doubles();
  for (int64_t index = 0; index < shape.count(); ++index) {
    const int64_t number = index / width / plane[0];
    elements[index] = edit(elements[index], number / channels, number % channels,
                           index / width % plane[0], index % width);
  }
  return floats(shape, elements);
}

/// Checks that each output is within `tolerance` times the sum of its own terms' magnitudes, with
/// the weight as an input and as a constant.
void expect_local_in(const Sliding& windows, const Tensor& x, const Tensor& weight,
                     double tolerance) {
  const int64_t channels = x.shape()[1];
  const int64_t filters = weight.shape()[0];
  const int64_t tap_count = windows.kernel[0] * windows.kernel[1];
  const std::vector<double> pixels = x.to_doubles();
  const std::vector<double> taps = weight.to_doubles();

  constexpr int64_t kPlane = kSide * kSide;
  std::vector<double> sums(filters * kPlane);
  std::vector<double> masses(sums.size());
  for (const Link& link : windows.links()) {
    for (int64_t kernel = 0; kernel < filters * channels; ++kernel) {
      const double term =
          pixels[(kernel % channels * kPlane) + link.input] * taps[(kernel * tap_count) + link.tap];
      sums[(kernel / channels * kPlane) + link.output] += term;
      masses[(kernel / channels * kPlane) + link.output] += std::abs(term);
    }
  }

  const Program program = [&](const Tensors& in) {
    return Tensors{apply_op("conv", {in[0], weight}, windows.attributes())};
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

void expect_local(const Edit& image, const Edit& filter, double tolerance = 2e-5) {
  for (const Sliding& windows : kWindows) {
    SCOPED_TRACE(testing::PrintToString(windows.kernel));
    expect_local_in(windows, edited(1, kChannels, windows.input, image),
                    edited(16, kChannels, windows.kernel, filter), tolerance);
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
  expect_local_in(kWindows[0], edited(1, 130, {kSide, kSide}, image),
                  edited(130, 130, {3, 3}, unchanged), 2e-5);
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
  expect_local([](double noise, int64_t, int64_t, int64_t,
                  int64_t column) { return column == 9 ? 1e8 * noise : noise; },
               [](double noise, int64_t filter, int64_t, int64_t, int64_t column) {
                 return filter == 5 && column == 2 ? 0 : noise;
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
  for (const Sliding& windows : kWindows) {
    const Tensors inputs = {edited(1, kChannels, windows.input, unchanged),
                            edited(16, kChannels, windows.kernel, unchanged)};
    const std::vector<double> expected =
        apply_op("conv", {inputs[0].to(direct), inputs[1].to(direct)}, windows.attributes())
            .to_doubles();
    const std::vector<double> others = apply_op("conv", inputs, windows.attributes()).to_doubles();

    // Only another algorithm rounds most outputs differently.
    size_t same = 0;
    for (size_t index = 0; index < expected.size(); ++index) {
      same += expected[index] == others[index] ? 1 : 0;
    }
    EXPECT_LT(same, expected.size() / 4) << testing::PrintToString(windows.kernel);
  }
  expect_local(unchanged, unchanged, 2e-6);
}

}  // namespace
}  // namespace tenon::test
