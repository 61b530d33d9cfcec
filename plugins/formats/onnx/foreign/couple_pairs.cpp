// The second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by
// pairwise coupling" (2004): minimise p'Qp, where p sums to 1, one coordinate at a time.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void couple_pairs_shape(ShapeContext& ctx) {
  const auto classes = ctx.attr<int64_t>("classes");
  const Shape pairs = ctx.input(0);
  require(pairs.rank() > 0, "'pairs' must have at least one axis, but is a scalar");
  ctx.unify(pairs.at(-1), classes * (classes - 1) / 2,
            "'pairs' must have one column for each pair of classes");
  ctx.set_output(0, pairs.with_size(-1, classes));
}

/// The working memory for one row at a time.
class PairCoupler {
 public:
  explicit PairCoupler(size_t classes)
      : form_(classes, std::vector<double>(classes)), estimate_(classes), slopes_(classes) {}

  void couple(const float* pairs, float* probabilities) {
    // LIBSVM stops this early, which shows in the third digit.
    constexpr int kMostSweeps = 100;
    constexpr double kTolerance = 0.005;

    const auto classes = static_cast<double>(estimate_.size());
    fill_form(pairs);
    std::ranges::fill(estimate_, 1 / classes);
    for (int count = 0; count < kMostSweeps && !is_within(kTolerance / classes); ++count) {
      sweep();
    }
    std::ranges::copy(estimate_, probabilities);
  }

 private:
  static double dot(const std::vector<double>& left, const std::vector<double>& right) {
    return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
  }

  void fill_form(const float* pairs) {
    constexpr double kLeastChance = 1e-7;

    for (size_t index = 0; index < form_.size(); ++index) {
      form_[index][index] = 0;
    }
    for (size_t first = 0; first < form_.size(); ++first) {
      for (size_t second = first + 1; second < form_.size(); ++second) {
        const double wins = std::clamp<double>(*pairs++, kLeastChance, 1 - kLeastChance);
        const double loses = 1 - wins;
        form_[first][first] += loses * loses;
        form_[second][second] += wins * wins;
        form_[first][second] = -wins * loses;
        form_[second][first] = -wins * loses;
      }
    }
  }

  /// Whether the estimate is near the minimum, where each element of Qp equals p'Qp.
  bool is_within(double tolerance) {
    std::ranges::transform(form_, slopes_.begin(),
                           [&](const std::vector<double>& row) { return dot(row, estimate_); });
    const double value = dot(estimate_, slopes_);
    return std::ranges::all_of(slopes_,
                               [&](double slope) { return std::abs(slope - value) < tolerance; });
  }

  void sweep() {
    for (size_t moved = 0; moved < form_.size(); ++moved) {
      const double step = (dot(estimate_, slopes_) - slopes_[moved]) / form_[moved][moved];
      estimate_[moved] += step;
      for (size_t index = 0; index < form_.size(); ++index) {
        slopes_[index] = (slopes_[index] + (step * form_[moved][index])) / (1 + step);
        estimate_[index] /= 1 + step;
      }
    }
  }

  std::vector<std::vector<double>> form_;  ///< Q
  std::vector<double> estimate_;           ///< p
  std::vector<double> slopes_;             ///< Qp
};

void couple_pairs_cpu(KernelContext& ctx) {
  constexpr int64_t kWorkPerPair = 64;

  const TensorView pairs = ctx.input(0);
  const int64_t pair_count = pairs.size(-1);
  const auto classes = ctx.attr<int64_t>("classes");
  const auto couple_rows = [&](int64_t begin, int64_t end) {
    PairCoupler coupler(classes);
    for (int64_t row = begin; row < end; ++row) {
      ctx.check_cancelled();
      coupler.couple(pairs.data<float>() + (row * pair_count),
                     ctx.output(0).data<float>() + (row * classes));
    }
  };
  ctx.threads().parallel_for(pairs.count() / pair_count, grain_for(kWorkPerPair * pair_count),
                             couple_rows);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.couple_pairs", couple_pairs_shape, same_dtype)
      .doc(
          "Estimates the probabilities of classes from the chances that each beats each later one, "
          "as LIBSVM does.")
      .example("[[0.5, 0.5, 0.5, 0.5, 0.5, 0.5]], classes=4", "[[0.25, 0.25, 0.25, 0.25]]")
      .input("pairs", DType::float32)
      .output("probabilities")
      .required_attr<int64_t>("classes")
      .range(2, 1 << 16)
      .kernel("cpu", couple_pairs_cpu);
}

}  // namespace tenon::onnx_format
