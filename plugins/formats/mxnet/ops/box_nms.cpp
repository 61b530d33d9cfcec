#include <algorithm>
#include <cmath>
#include <string_view>
#include <tenon/plugin.hpp>
#include <utility>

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

/// Works on tensors of the axes (images, boxes, numbers), and needs none of their sizes.
class Suppression {
 public:
  explicit Suppression(const DecomposeContext& ctx)
      : ctx_(ctx),
        first_coordinate_(ctx.attr<int64_t>("coord_start")),
        class_(ctx.attr<int64_t>("id_index")),
        reads_centres_(ctx.attr<std::string_view>("in_format") == "center"),
        writes_centres_(ctx.attr<std::string_view>("out_format") == "center") {}

  [[nodiscard]] Value run() const {
    const Value x = ctx_.input(0);
    const Value images =
        ctx_.call("prod", {ctx_.call("shape", {x}, {{"stop", -2}})}, {{"keepdims", true}});
    const Value boxes = ctx_.call(
        "reshape", {x, ctx_.call("concat", {images, ctx_.call("shape", {x}, {{"start", -2}})})});

    const auto most = ctx_.attr<int64_t>("topk");
    const Value all = size_of(boxes, 1);
    const Value count = most < 0 ? all : ctx_.call("minimum", {all, integer(most)});
    const auto [scores, candidates] = best_of(boxes, valid_scores(boxes), count);
    const Value is_valid = ctx_.call("greater", {scores, number(-INFINITY)});

    const auto [marks, sorted] = best_of(candidates, survivor_marks(candidates, is_valid), count);
    const Value is_kept = ctx_.call("cast", {with_axis(marks, 2)}, {{"dtype", DType::boolean}});
    const Value kept = ctx_.call("where", {is_kept, in_output_format(sorted), number(-1)});

    const Value rest = ctx_.call("stack", {size_of(boxes, 0), all - count, size_of(boxes, 2)});
    const Value filled =
        ctx_.call("concat", {kept, ctx_.call("full", {rest, number(-1)})}, {{"axis", 1}});
    return ctx_.call("reshape", {filled, ctx_.call("shape", {x})});
  }

 private:
  /// Two of a box's coordinates each: its near and far corner, or its centre and its size.
  using Points = std::pair<Value, Value>;

  [[nodiscard]] Value integer(int64_t value) const { return ctx_.scalar(value, DType::int64); }
  [[nodiscard]] Value single(double value) const { return ctx_.scalar(value, DType::float32); }
  [[nodiscard]] Value number(double value) const {
    return ctx_.scalar(value, ctx_.input(0).dtype());
  }

  [[nodiscard]] Value size_of(Value x, int64_t axis) const {
    return ctx_.call("take", {ctx_.call("shape", {x}), integer(axis)});
  }

  [[nodiscard]] Value with_axis(Value x, int64_t axis) const {
    return ctx_.call("expand_dims", {x}, {{"axes", {axis}}});
  }

  [[nodiscard]] Value column(Value boxes, int64_t index) const {
    return ctx_.call("take", {boxes, integer(index)}, {{"axis", 2}});
  }

  [[nodiscard]] Value columns(Value boxes, int64_t start, int64_t stop) const {
    return ctx_.call("slice", {boxes}, {{"starts", {start}}, {"stops", {stop}}, {"axes", {2}}});
  }

  [[nodiscard]] Value classes_of(Value boxes) const {
    return ctx_.call("cast", {column(boxes, class_)}, {{"dtype", DType::int64}});
  }

  /// An invalid box scores minus infinity, which no valid one can.
  [[nodiscard]] Value valid_scores(Value boxes) const {
    const Value scores = column(boxes, ctx_.attr<int64_t>("score_index"));
    Value is_valid = ctx_.call("greater", {scores, number(ctx_.attr<double>("valid_thresh"))});
    if (class_ >= 0) {
      const Value background = integer(ctx_.attr<int64_t>("background_id"));
      is_valid = ctx_.call("logical_and",
                           {is_valid, ctx_.call("not_equal", {classes_of(boxes), background})});
    }
    return ctx_.call("where", {is_valid, scores, number(-INFINITY)});
  }

  /// The greatest keys and their boxes. Equal ones keep their order.
  [[nodiscard]] std::pair<Value, Value> best_of(Value boxes, Value keys, Value count) const {
    const Values best = ctx_.add({.op = "topk", .inputs = {keys, count}, .output_count = 2});
    return {best[0], ctx_.call("take_along_axis", {boxes, with_axis(best[1], 2)}, {{"axis", 1}})};
  }

  [[nodiscard]] Points corners_of(Value boxes) const {
    const Value first = columns(boxes, first_coordinate_, first_coordinate_ + 2);
    const Value second = columns(boxes, first_coordinate_ + 2, first_coordinate_ + kCoordinates);
    return reads_centres_ ? Points{first - (second / 2), first + (second / 2)}
                          : Points{first, second};
  }

  /// For the axes (images, groups, boxes): whether a box competes in a group.
  [[nodiscard]] Value memberships(Value boxes, Value is_valid) const {
    if (class_ < 0 || ctx_.attr<bool>("force_suppress")) {
      return with_axis(is_valid, 1);
    }
    const Value classes = ctx_.call("where", {is_valid, classes_of(boxes), integer(0)});
    const Value groups = with_axis(ctx_.call("unique", {classes}), 1);
    return ctx_.call("logical_and",
                     {with_axis(is_valid, 1), ctx_.call("equal", {with_axis(classes, 1), groups})});
  }

  /// 1 for each of the sorted boxes that no better one hides, and 0 for the others.
  [[nodiscard]] Value survivor_marks(Value boxes, Value is_valid) const {
    // A box whose corners are the wrong way round is empty.
    const auto [near, far] = corners_of(boxes);
    const Value corners =
        ctx_.call("concat", {near, ctx_.call("maximum", {near, far})}, {{"axis", 2}});

    // Places stand in for the scores, so that no runtime has a tie to break.
    const Value count = size_of(boxes, 1);
    const Value merits = ctx_.call("cast", {ctx_.call("arange", {count, integer(0), integer(-1)})},
                                   {{"dtype", DType::float32}});
    const Value scores = ctx_.call("where", {memberships(boxes, is_valid), merits, single(0)});
    const Value overlap = single(std::min(ctx_.attr<double>("overlap_thresh"), 1.0));
    const Value selected =
        ctx_.call("non_max_suppression", {corners, scores, count, overlap, single(0)});

    const Value places = ctx_.call("take", {selected, ctx_.integers(Extents{0, 2})}, {{"axis", 1}});
    return ctx_.call("scatter_nd",
                     {ctx_.call("zeros_like", {is_valid}, {{"dtype", DType::float32}}), places,
                      ctx_.call("full", {size_of(places, 0), single(1)})});
  }

  [[nodiscard]] Value in_output_format(Value boxes) const {
    if (reads_centres_ == writes_centres_) {
      return boxes;
    }
    const auto [near, far] = corners_of(boxes);
    const auto [first, second] =
        writes_centres_ ? Points{(near + far) / 2, far - near} : Points{near, far};
    return ctx_.call("concat",
                     {columns(boxes, 0, first_coordinate_), first, second,
                      columns(boxes, first_coordinate_ + kCoordinates, INT64_MAX)},
                     {{"axis", 2}});
  }

  const DecomposeContext& ctx_;
  int64_t first_coordinate_;
  int64_t class_;
  bool reads_centres_;
  bool writes_centres_;
};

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
      .decompose([](DecomposeContext& ctx) { ctx.set_output(0, Suppression(ctx).run()); });
}

}  // namespace tenon::mxnet
