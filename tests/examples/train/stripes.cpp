#include "stripes.hpp"

#include <numbers>
#include <tenon/ops.hpp>

namespace example {

using namespace tenon;

std::vector<Tensor> stripes(int64_t count, const Tensor& seed, const Tensor& step) {
  constexpr double kRadiansPerPixel = 0.8;

  // Each draw of each step has a counter of its own.
  const Tensor labels = ops::random_integers(count, seed, 3 * step, kDirections);
  const Tensor phases =
      ops::random_uniform({count, 1, 1, 1}, seed, (3 * step) + 1, {.high = 2 * std::numbers::pi});
  const Tensor noise = ops::random_normal({count, 1, kSide, kSide}, seed, (3 * step) + 2);

  const Tensor angles = ops::reshape(labels, {count, 1, 1, 1}) * (std::numbers::pi / kDirections);
  const Tensor columns = ops::arange(seed.device(), 0, kSide, 1) * kRadiansPerPixel;
  const Tensor rows = ops::reshape(columns, {kSide, 1});
  const Tensor waves = ops::sin((columns * ops::cos(angles)) + (rows * ops::sin(angles)) + phases);
  return {waves + noise, labels};
}

}  // namespace example
