#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

#include "forest.hpp"

namespace tenon::trees {
namespace {

enum EnsembleInput { kX, kThresholds, kWeights };

enum class Aggregate : uint8_t { sum, mean, min, max };

constexpr DTypeSet kWideFloats = kFloats.without(kHalves);

/// A tile is some rows by some trees. Its walks advance together, so that their loads overlap.
constexpr int64_t kTileWalks = 512;

/// A tree stays in the cache while this many rows pass through it.
constexpr int64_t kTileRows = 128;

/// A typical walk, in cheap element operations.
constexpr int64_t kWorkPerWalk = 32;

Aggregate aggregate_of(const Attributes& call) {
  const auto name = call.attr<std::string_view>("aggregate");
  if (name == "sum" || name == "mean") {
    return name == "sum" ? Aggregate::sum : Aggregate::mean;
  }
  return name == "min" ? Aggregate::min : Aggregate::max;
}

void ensemble_shape(ShapeContext& ctx) {
  const Forest forest(ctx);
  const int64_t feature_count = forest.check();
  ctx.unify_input(kThresholds, {forest.branch_count()},
                  "'thresholds' must have one element per branch");
  ctx.unify_input(kWeights, {forest.vote_count()}, "'weights' must have one element per vote");

  const Shape x = ctx.input(kX);
  require(x.rank() > 0, "'x' must have an axis of features, but is a scalar");
  require(!surely_less(x.at(-1), feature_count), "a tree tests feature ", feature_count - 1,
          ", but 'x' has only ", x.at(-1));
  ctx.set_output(0, x.with_size(-1, forest.target_count()));
}

/// Scores rows. Each row's votes are counted in the order of the trees, whatever the tiling.
template <typename T>
class Scorer {
 public:
  explicit Scorer(const KernelContext& ctx)
      : forest_(ctx),
        aggregate_(aggregate_of(ctx)),
        feature_count_(ctx.input(kX).size(-1)),
        thresholds_(ctx.input(kThresholds).data<T>()),
        weights_(ctx.input(kWeights).data<T>()) {}

  /// Takes at most `kTileRows`.
  void score(const T* rows, int64_t row_count, T* scores) const {
    const std::span<T> all(scores, row_count * forest_.target_count());
    std::ranges::fill(all, T{0});

    if (aggregate_ == Aggregate::sum || aggregate_ == Aggregate::mean) {
      collect_votes(rows, row_count, [=](int64_t place, T weight) { scores[place] += weight; });
    } else {
      std::vector<bool> has_vote(all.size());
      collect_votes(rows, row_count, [&](int64_t place, T weight) {
        const T best = has_vote[place] ? scores[place] : weight;
        scores[place] =
            aggregate_ == Aggregate::min ? std::min(best, weight) : std::max(best, weight);
        has_vote[place] = true;
      });
    }

    if (aggregate_ == Aggregate::mean && !forest_.roots().empty()) {
      for (T& total : all) {
        total /= static_cast<T>(forest_.roots().size());
      }
    }
  }

 private:
  /// A row on its way down a tree. `node` is where the tile keeps its position.
  struct Walk {
    const T* row;
    int64_t* node;
  };

  /// Calls `count(place among the scores, weight)` for each vote that the rows get.
  template <typename Counter>
  void collect_votes(const T* rows, int64_t row_count, const Counter& count) const {
    std::array<int64_t, kTileWalks> leaves;
    for (Ints rest = forest_.roots(); !rest.empty();) {
      const Ints roots = rest.first(std::min(kTileWalks / row_count, std::ssize(rest)));
      rest = rest.subspan(roots.size());
      find_leaves(rows, row_count, roots, leaves.data());

      for (int64_t tree = 0; tree < std::ssize(roots); ++tree) {
        for (int64_t row = 0; row < row_count; ++row) {
          forest_.for_each_vote(leaves[(tree * row_count) + row],
                                [&](int64_t vote, int64_t target) {
                                  count((row * forest_.target_count()) + target, weights_[vote]);
                                });
        }
      }
    }
  }

  /// Writes the leaf of each tree and row. Each round takes one step of every unfinished walk.
  void find_leaves(const T* rows, int64_t row_count, Ints roots, int64_t* nodes) const {
    std::array<Walk, kTileWalks> walks;
    int64_t unfinished = 0;
    for (const int64_t root : roots) {
      for (int64_t row = 0; row < row_count; ++row) {
        *nodes = root;
        walks[unfinished] = {.row = rows + (row * feature_count_), .node = nodes++};
        unfinished += int64_t{root >= 0};
      }
    }

    while (unfinished > 0) {
      int64_t kept = 0;
      for (const Walk walk : std::span(walks).first(unfinished)) {
        const int64_t next = forest_.child(*walk.node, walk.row, thresholds_[*walk.node]);
        *walk.node = next;
        walks[kept] = walk;
        kept += int64_t{next >= 0};
      }
      unfinished = kept;
    }
  }

  Forest forest_;
  Aggregate aggregate_;
  int64_t feature_count_;
  const T* thresholds_;
  const T* weights_;
};

void ensemble_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(kX);
  const TensorView scores = ctx.output(0);
  const int64_t grain = grain_for(kWorkPerWalk * std::ssize(ctx.attr<Ints>("roots")));

  visit_dtype<kWideFloats>(x.dtype(), [&]<typename T>() {
    const Scorer<T> scorer(ctx);
    const auto score_rows = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += kTileRows) {
        ctx.check_cancelled();
        scorer.score(x.data<T>() + (row * x.size(-1)), std::min(kTileRows, end - row),
                     scores.data<T>() + (row * scores.size(-1)));
      }
    };
    ctx.threads().parallel_for(scores.count() / scores.size(-1), grain, score_rows);
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("tree_ensemble", ensemble_shape, promote_to_float)
      .doc(
          "Sends each row of features down decision trees, and aggregates the votes of the leaves "
          "that it reaches; a target without any scores 0. A branch is five numbers: a feature, "
          "and the nodes for when that is NaN, below, above and at its threshold. A node is a "
          "later branch, or -1 - n for leaf n, whose votes are the `targets` and `weights` from "
          "`leaves[n]` up to `leaves[n + 1]`.")
      .example(
          "[[0., 5.], [2., 5.], [2., 0.]], [1., 0.5], [1., 2., 4., 8.], roots=[0, 1], "
          "branches=[0, -1, -1, 1, -1, 1, -3, -2, -3, -2], leaves=[0, 1, 3, 4], "
          "targets=[0, 0, 1, 1], target_count=2",
          "[[1., 8.], [0., 16.], [4., 8.]]")
      .input("x", kNumbers)
      .input("thresholds", kFloats)
      .input("weights", kFloats)
      .output("scores")
      .required_attr<Ints>("roots")
      .required_attr<Ints>("branches")
      .required_attr<Ints>("leaves")
      .required_attr<Ints>("targets")
      .attr("target_count", 1)
      .range(1, 1 << 24)
      .attr("aggregate", "sum")
      .choices("sum|mean|min|max")
      .decompose(compute_in_float32)
      .kernel("cpu", ensemble_cpu, {.dtypes = kWideFloats});
}

}  // namespace tenon::trees
