#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::mxnet {
namespace {

using namespace sdk;

constexpr int64_t kCoordinates = 4;

void box_nms_shape(ShapeContext& ctx) {
  const Shape boxes = ctx.input(0);
  require(boxes.rank() >= 2, "'boxes' must have a row for each box, but has rank ", boxes.rank());
  const Dim last_column =
      max(Dim(ctx.attr<int64_t>("coord_start")) + (kCoordinates - 1),
          std::max(ctx.attr<int64_t>("score_index"), ctx.attr<int64_t>("id_index")));
  require(!surely_less(boxes.at(-1) - 1, last_column), "a box has too few numbers\nit has ",
          boxes.at(-1), ", and column ", last_column, " is read");
  ctx.set_output(0, boxes);
}

template <typename T>
class Suppression {
 public:
  explicit Suppression(const KernelContext& ctx)
      : ctx_(ctx),
        count_(ctx.input(0).size(-2)),
        width_(ctx.input(0).size(-1)),
        first_coordinate_(ctx.attr<int64_t>("coord_start")),
        score_(ctx.attr<int64_t>("score_index")),
        class_(ctx.attr<int64_t>("id_index")),
        reads_centres_(ctx.attr<std::string_view>("in_format") == "center"),
        writes_centres_(ctx.attr<std::string_view>("out_format") == "center") {}

  void run(const T* boxes, T* kept) const {
    const auto threshold = static_cast<T>(ctx_.attr<double>("overlap_thresh"));
    const bool ignores_classes = class_ < 0 || ctx_.attr<bool>("force_suppress");
    std::fill_n(kept, count_ * width_, T{-1});

    std::vector<const T*> survivors;
    for (const T* box : candidates(boxes)) {
      const auto suppresses = [&](const T* better) {
        return (ignores_classes || class_of(better) == class_of(box)) &&
               overlap(better, box) > threshold;
      };
      if (std::ranges::none_of(survivors, suppresses)) {
        write(box, kept + (std::ssize(survivors) * width_));
        survivors.push_back(box);
      }
    }
  }

 private:
  using Corners = std::array<T, kCoordinates>;

  /// The best valid boxes, by falling score.
  std::vector<const T*> candidates(const T* boxes) const {
    const auto least = static_cast<T>(ctx_.attr<double>("valid_thresh"));
    const auto background = static_cast<T>(ctx_.attr<int64_t>("background_id"));
    std::vector<const T*> valid;
    for (const T* box = boxes; box != boxes + (count_ * width_); box += width_) {
      if (box[score_] > least && (class_ < 0 || class_of(box) != background)) {
        valid.push_back(box);
      }
    }

    std::ranges::stable_sort(valid, std::greater(), [this](const T* box) { return box[score_]; });
    const auto most = ctx_.attr<int64_t>("topk");
    valid.resize(most < 0 ? valid.size() : std::min<size_t>(most, valid.size()));
    return valid;
  }

  T class_of(const T* box) const { return std::trunc(box[class_]); }

  Corners corners_of(const T* box) const {
    const T* at = box + first_coordinate_;
    return reads_centres_ ? Corners{at[0] - (at[2] / 2), at[1] - (at[3] / 2), at[0] + (at[2] / 2),
                                    at[1] + (at[3] / 2)}
                          : Corners{at[0], at[1], at[2], at[3]};
  }

  static T area(const Corners& box) {
    return std::max(box[2] - box[0], T{0}) * std::max(box[3] - box[1], T{0});
  }

  T overlap(const T* first, const T* second) const {
    const Corners one = corners_of(first);
    const Corners other = corners_of(second);
    const T shared = area({std::max(one[0], other[0]), std::max(one[1], other[1]),
                           std::min(one[2], other[2]), std::min(one[3], other[3])});
    return shared / (area(one) + area(other) - shared);
  }

  void write(const T* box, T* row) const {
    std::copy_n(box, width_, row);
    if (reads_centres_ != writes_centres_) {
      const auto [left, top, right, bottom] = corners_of(box);
      std::ranges::copy(writes_centres_ ? Corners{(left + right) / 2, (top + bottom) / 2,
                                                  right - left, bottom - top}
                                        : Corners{left, top, right, bottom},
                        row + first_coordinate_);
    }
  }

  const KernelContext& ctx_;
  int64_t count_;
  int64_t width_;
  int64_t first_coordinate_;
  int64_t score_;
  int64_t class_;
  bool reads_centres_;
  bool writes_centres_;
};

void box_nms_cpu(KernelContext& ctx) {
  const TensorView boxes = ctx.input(0);
  const int64_t per_image = boxes.size(-2) * boxes.size(-1);
  visit_dtype<DType::float32 | DType::float64>(boxes.dtype(), [&]<typename T>() {
    const Suppression<T> suppression(ctx);
    for (int64_t first = 0; first < boxes.count(); first += per_image) {
      suppression.run(boxes.data<T>() + first, ctx.output(0).data<T>() + first);
    }
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mxnet.box_nms", box_nms_shape, same_dtype)
      .doc(
          "Sorts boxes by score, drops each that overlaps a better one, and fills the rest with "
          "-1.")
      .example("[[0., 0.5, 0., 0., 2., 2.], [0., 0.75, 0., 0., 2., 3.]]",
               "[[0., 0.75, 0., 0., 2., 3.], [-1., -1., -1., -1., -1., -1.]]")
      .input("boxes", kFloats)
      .output("kept")
      .attr("overlap_thresh", 0.5)
      .attr("valid_thresh", 0.0)
      .attr("topk", -1)
      .attr("coord_start", 2)
      .range(0)
      .attr("score_index", 1)
      .range(0)
      .attr("id_index", -1)
      .attr("background_id", -1)
      .attr("force_suppress", false)
      .attr("in_format", "corner")
      .choices("corner|center")
      .attr("out_format", "corner")
      .choices("corner|center")
      .kernel("cpu", box_nms_cpu, {.dtypes = DType::float32 | DType::float64})
      .decompose(compute_in_float32);
}

}  // namespace tenon::mxnet
