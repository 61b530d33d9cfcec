#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "pacer.hpp"

namespace tenon::sort {
namespace {

using namespace sdk;

constexpr int kBoxes = 0;
constexpr int kScores = 1;
constexpr int kBoxLimit = 2;
constexpr int kOverlap = 3;
constexpr int kScoreFloor = 4;

constexpr int64_t kBoxNumbers = 4;

void suppression_shape(ShapeContext& ctx) {
  const Dim any = Dim::unknown();
  const Shape boxes = ctx.unify_input(kBoxes, {any, any, kBoxNumbers},
                                      "'boxes' must have the axes (batch, boxes, 4)");
  const Shape scores = ctx.unify_input(kScores, {boxes[0], any, boxes[1]},
                                       "'scores' must have the axes (batch, classes, boxes)");
  for (const int input : {kBoxLimit, kOverlap, kScoreFloor}) {
    for (const Dim size :
         ctx.has_input(input) && ctx.has_rank(input) ? ctx.input(input) : Shape{}) {
      ctx.unify(size, 1, "'limit', 'overlap' and 'score_floor' must have one element each");
    }
  }
  ctx.set_output(0, {scores.count().is(0) ? Dim(0) : ctx.data_dependent_size(scores.count()), 3});
}

void suppression_dtype(DTypeContext& ctx) {
  for (const int input : {kBoxes, kScores, kOverlap, kScoreFloor}) {
    ctx.convert_input(input, DType::float32);
  }
  ctx.set_output(0, DType::int64);
}

/// A box's ends along both axes, the lower first.
struct Box {
  Box(const float* numbers, bool is_centered) {
    for (size_t axis = 0; axis < 2; ++axis) {
      const float first = numbers[axis];
      const float second = numbers[axis + 2];
      low[axis] = is_centered ? first - (second / 2) : std::min(first, second);
      high[axis] = is_centered ? first + (second / 2) : std::max(first, second);
    }
  }

  [[nodiscard]] float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
};

float intersection_over_union(const Box& first, const Box& second) {
  float shared = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    shared *= std::max(0.0F, std::min(first.high[axis], second.high[axis]) -
                                 std::max(first.low[axis], second.low[axis]));
  }
  return shared > 0 ? shared / (first.area() + second.area() - shared) : 0;
}

/// The boxes that one class of one image keeps, best first.
std::vector<int64_t> select_boxes(const KernelContext& ctx, int64_t image, int64_t category) {
  const TensorView all_scores = ctx.input(kScores);
  const int64_t count = all_scores.size(2);
  const float* scores =
      all_scores.data<float>() + (((image * all_scores.size(1)) + category) * count);
  const float* boxes = ctx.input(kBoxes).data<float>() + (image * count * kBoxNumbers);
  const int64_t limit = ctx.integers(kBoxLimit)[0];
  const auto overlap = ctx.input(kOverlap).item<float>();

  std::vector<int64_t> candidates;
  for (int64_t box = 0; box < count; ++box) {
    if (ctx.has_input(kScoreFloor) ? scores[box] > *ctx.input(kScoreFloor).data<float>()
                                   : !std::isnan(scores[box])) {
      candidates.push_back(box);
    }
  }
  Pacer pacer(ctx.threads());
  std::ranges::sort(candidates, pacer.paced([scores](int64_t left, int64_t right) {
    return scores[left] > scores[right] || (scores[left] == scores[right] && left < right);
  }));

  std::vector<int64_t> selected;
  std::vector<Box> kept;
  const auto is_centered = ctx.attr<bool>("centered");
  for (size_t next = 0; next < candidates.size() && std::ssize(kept) < limit; ++next) {
    pacer.step(std::ssize(kept));
    const Box box(boxes + (candidates[next] * kBoxNumbers), is_centered);
    const auto hides = [&](const Box& better) {
      return intersection_over_union(better, box) > overlap;
    };
    if (std::ranges::none_of(kept, hides)) {
      kept.push_back(box);
      selected.push_back(candidates[next]);
    }
  }
  return selected;
}

void suppression_cpu(KernelContext& ctx) {
  constexpr int64_t kWorkPerBox = 16;

  const TensorView scores = ctx.input(kScores);
  const int64_t classes = scores.size(1);
  std::vector<std::vector<int64_t>> selections(scores.count(0, 2));
  const auto select = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      selections[row] = select_boxes(ctx, row / classes, row % classes);
    }
  };
  ctx.threads().parallel_for(std::ssize(selections), grain_for(kWorkPerBox * scores.size(2)),
                             select);

  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(selections); ++row) {
    for (const int64_t box : selections[row]) {
      rows.insert(rows.end(), {row / classes, row % classes, box});
    }
  }
  std::ranges::copy(rows, ctx.allocate_output(0, Extents{std::ssize(rows) / 3, 3}).data<int64_t>());
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("non_max_suppression", suppression_shape, suppression_dtype)
      .doc(
          "Lists as (image, class, box) the best boxes of each class, at most `limit`, that share "
          "no "
          "more than `overlap` of their union with a better one.")
      .example(
          "[[[0., 0., 2., 2.], [0., 0., 2., 3.], [5., 5., 6., 6.]]], [[[0.5, 0.9, 0.7]]], 3, 0.5",
          "[[0, 0, 1], [0, 0, 2]]")
      .input("boxes", kFloats)
      .input("scores", kFloats)
      .contents_input("limit")
      .input("overlap", kFloats)
      .input("score_floor", kFloats)
      .optional()
      .output("selected")
      .attr("centered", false)
      .data_dependent()
      .kernel("cpu", suppression_cpu);
}

}  // namespace tenon::sort
