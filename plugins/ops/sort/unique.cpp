#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <selection/gradient.hpp>
#include <tenon/plugin.hpp>
#include <vector>

#include "pacer.hpp"

namespace tenon::sort {
namespace {

using namespace sdk;

constexpr int kFirstIndices = 1;
constexpr int kInverse = 2;
constexpr int kCounts = 3;

void unique_shape(ShapeContext& ctx) {
  const bool has_axis = ctx.has_attr("axis");
  const int64_t axis = has_axis ? ctx.attr<int64_t>("axis") : 0;
  const Shape flat{ctx.has_rank(0) && !has_axis ? ctx.input(0).count() : Dim::unknown()};
  const Shape x = has_axis ? ctx.input(0) : flat;

  const Dim count = x.at(axis).is(0) ? Dim(0) : ctx.data_dependent_size(x.at(axis));
  ctx.set_output(0, x.with_size(axis, count));
  ctx.set_output(kFirstIndices, {count});
  ctx.set_output(kInverse, {x.at(axis)});
  ctx.set_output(kCounts, {count});
}

void unique_dtype(DTypeContext& ctx) {
  ctx.set_outputs(DType::int64);
  ctx.set_output(0, ctx.input(0));
}

/// Each value is a copy of its first occurrence, which alone gets its gradient.
void unique_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const Value firsts = ctx.add({.op = "unique",
                                .inputs = {x},
                                .arguments = ctx.arguments(),
                                .output_count = 2})[kFirstIndices];
  ctx.set_gradient(
      0, ctx.has_attr("axis")
             ? ctx.call("scatter_add", {ctx.call("zeros_like", {x}), firsts, ctx.upstream()},
                        {{"axis", ctx.attr<int64_t>("axis")}})
             : selection::sum_at_positions(x, firsts, ctx.upstream()));
}

/// A number that orders elements as `sort` does. Both zeros have one, and so have all NaNs.
template <typename T>
uint64_t order_key(T element) {
  constexpr uint64_t kSign = uint64_t{1} << 63U;
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(element) ^ (std::is_signed_v<T> ? kSign : 0);
  } else {
    const double number = static_cast<Widened<T>>(element);
    const auto bits = std::bit_cast<uint64_t>(number == 0 ? 0.0 : number);
    return std::isnan(number) ? UINT64_MAX : number < 0 ? ~bits : bits | kSign;
  }
}

/// A tensor as `count` items, each of `outer` runs of `inner` elements.
struct ItemLayout {
  int64_t outer;
  int64_t count;
  int64_t inner;
};

/// Equal items, which lie from `start` up to `end` in the sorted order.
struct ItemGroup {
  int64_t start;
  int64_t end;
};

/// The keys of each item, one item after another.
std::vector<uint64_t> item_keys(const TensorView& x, const ItemLayout& items, Pacer& pacer) {
  std::vector<uint64_t> keys = pacer.zeros<uint64_t>(x.count());
  visit_dtype(x.dtype(), [&]<typename T>() {
    for (int64_t place = 0; place < std::ssize(keys); ++place) {
      pacer.step();
      const int64_t run = place / items.inner;
      const int64_t target = (run % items.count * items.outer) + (run / items.count);
      keys[(target * items.inner) + (place % items.inner)] = order_key(x.data<T>()[place]);
    }
  });
  return keys;
}

/// std::stable_sort would begin and end each large merge with a copy that nothing interrupts.
template <typename Order>
void sort_stably(std::vector<int64_t>& order, const Order& precedes, Pacer& pacer) {
  const int64_t count = std::ssize(order);
  for (int64_t start = 0; start < count; start += kParallelGrain) {
    std::stable_sort(order.begin() + start, order.begin() + std::min(start + kParallelGrain, count),
                     precedes);
  }

  std::vector<int64_t> merged = pacer.zeros<int64_t>(count > kParallelGrain ? count : 0);
  for (int64_t run = kParallelGrain; run < count; run *= 2) {
    const auto at = [&](int64_t place) { return order.begin() + std::min(place, count); };
    for (int64_t start = 0; start < count; start += 2 * run) {
      std::merge(at(start), at(start + run), at(start + run), at(start + (2 * run)),
                 merged.begin() + start, precedes);
    }
    order.swap(merged);
  }
}

/// Fills `order` with the items' indices, sorted stably, and returns its groups.
std::vector<ItemGroup> group_items(const TensorView& x, const ItemLayout& items,
                                   std::vector<int64_t>& order, Pacer& pacer) {
  const std::vector<uint64_t> keys = item_keys(x, items, pacer);
  const int64_t width = items.outer * items.inner;
  const auto precedes = [&](int64_t left, int64_t right) {
    pacer.step();
    return std::ranges::lexicographical_compare(std::span(keys).subspan(left * width, width),
                                                std::span(keys).subspan(right * width, width));
  };

  order = pacer.zeros<int64_t>(items.count);
  std::iota(order.begin(), order.end(), 0);
  sort_stably(order, precedes, pacer);

  std::vector<ItemGroup> groups;
  groups.reserve(items.count);
  for (int64_t place = 0; place < items.count; ++place) {
    if (place == 0 || precedes(order[place - 1], order[place])) {
      groups.push_back({place, place});
    }
    ++groups.back().end;
  }
  return groups;
}

void unique_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const bool has_axis = ctx.has_attr("axis");
  Extents shape = has_axis ? Extents(x.shape()) : Extents{x.count()};
  const int64_t axis = has_axis ? normalize_axis(ctx.attr<int64_t>("axis"), x.rank()) : 0;
  const ItemLayout items{.outer = product(Ints(shape).first(axis)),
                         .count = shape[axis],
                         .inner = product(Ints(shape).subspan(axis + 1))};

  Pacer pacer(ctx.threads());
  std::vector<int64_t> order;
  std::vector<ItemGroup> groups = group_items(x, items, order, pacer);
  if (!ctx.attr<bool>("sorted")) {
    std::ranges::sort(groups, pacer.paced(std::less()),
                      [&](const ItemGroup& group) { return order[group.start]; });
  }

  const int64_t count = shape[axis] = std::ssize(groups);
  const auto list = [&](int output) {
    return output < ctx.output_count() ? ctx.allocate_output(output, Extents{count}).data<int64_t>()
                                       : nullptr;
  };
  std::byte* values = ctx.allocate_output(0, shape).data();
  int64_t* first_indices = list(kFirstIndices);
  int64_t* counts = list(kCounts);

  const int64_t run_bytes = items.inner * element_bytes(x.dtype());
  for (int64_t number = 0; number < count; ++number) {
    const auto [start, end] = groups[number];
    pacer.step(items.outer + end - start);
    for (int64_t run = 0; run_bytes > 0 && run < items.outer; ++run) {
      std::memcpy(values + (((run * count) + number) * run_bytes),
                  x.data() + (((run * items.count) + order[start]) * run_bytes), run_bytes);
    }
    if (first_indices != nullptr) {
      first_indices[number] = order[start];
    }
    if (counts != nullptr) {
      counts[number] = end - start;
    }
    for (int64_t place = start; kInverse < ctx.output_count() && place < end; ++place) {
      ctx.output(kInverse).data<int64_t>()[order[place]] = number;
    }
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("unique", unique_shape, unique_dtype)
      .doc("Lists the distinct elements, or parts along an axis, sorted or as they first occur.")
      .example("[5., 2., 5.]", "[2., 5.], [1, 0], [1, 0, 1], [1, 2]")
      .input("x")
      .output("values")
      .output("first_indices")
      .optional()
      .output("inverse")
      .optional()
      .output("counts")
      .optional()
      .optional_attr<int64_t>("axis")
      .attr("sorted", true)
      .data_dependent()
      .gradient(unique_gradient, {"x"})
      .kernel("cpu", unique_cpu);
}

}  // namespace tenon::sort
