#include "plan.hpp"

#include <cstddef>
#include <cstring>

#include "listed_axes.hpp"

namespace tenon::reduce {
namespace {

using Pass = ReductionPlan::Pass;

/// Either way, no partial result takes more than about a hundred roundings in turn.
constexpr int64_t kRowBlockLength = 4096;
constexpr int64_t kColumnBlockLength = 128;

/// So many totals stay in the first-level cache.
constexpr int64_t kStripWidth = 4096;

/// The memory that a pass reads and writes.
struct PassBuffers {
  const std::byte* from;
  std::byte* to;
  int64_t element_bytes;

  [[nodiscard]] const std::byte* source(int64_t index) const {
    return from + (index * element_bytes);
  }
  [[nodiscard]] std::byte* target(int64_t index) const { return to + (index * element_bytes); }
};

void run_row_pass(const Pass& pass, Reducer reducer, PassBuffers buffers, Threads threads) {
  const int64_t blocks = pass.blocks();
  const int64_t block_length = std::min(pass.length, pass.block_length());

  threads.parallel_for(
      pass.result_count(), grain_for(block_length), [&](int64_t begin, int64_t end) {
        if (pass.length % block_length == 0) {
          reducer.rows(buffers.source(begin * block_length), end - begin, block_length,
                       buffers.target(begin));
          return;
        }
        for (int64_t block = begin; block < end; ++block) {
          const int64_t start = block % blocks * block_length;
          reducer.rows(buffers.source((block / blocks * pass.length) + start), 1,
                       std::min(block_length, pass.length - start), buffers.target(block));
        }
      });
}

void run_column_pass(const Pass& pass, Reducer reducer, PassBuffers buffers, Threads threads) {
  const int64_t blocks = pass.blocks();
  const int64_t block_length = std::min(pass.length, pass.block_length());
  const int64_t strips = ((pass.inner - 1) / kStripWidth) + 1;
  const int64_t grain = grain_for(block_length * std::min(pass.inner, kStripWidth));

  threads.parallel_for(pass.outer * blocks * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % strips * kStripWidth;
      const int64_t block = task / strips;
      const int64_t start = block % blocks * block_length;
      const int64_t row = (block / blocks * pass.length) + start;
      reducer.columns(buffers.source((row * pass.inner) + column),
                      std::min(block_length, pass.length - start), pass.inner,
                      std::min(kStripWidth, pass.inner - column),
                      buffers.target((block * pass.inner) + column));
    }
  });
}

}  // namespace

int64_t Pass::block_length() const { return inner == 1 ? kRowBlockLength : kColumnBlockLength; }

ReductionPlan::ReductionPlan(PrepareContext& ctx) {
  const TensorView x = ctx.input(0);
  if (x.count() == 0) {
    length_ = 0;
    return;
  }

  // Neighbouring reduced axes count as one, and the innermost go first.
  const AxisSet axes = listed_axes(ctx);
  int64_t inner = 1;
  for (int64_t axis = x.rank() - 1; axis >= 0;) {
    int64_t length = 1;
    for (; axis >= 0 && (axes.contains(axis) || x.size(axis) == 1); --axis) {
      length *= x.size(axis);
    }

    length_ *= length;
    for (; length > 1; length = passes_.back().blocks()) {
      passes_.push_back({.outer = x.count(0, axis + 1), .length = length, .inner = inner});
    }
    if (axis >= 0) {
      inner *= x.size(axis--);
    }
  }

  // Passes take turns at two buffers, and the last writes the output.
  for (int64_t index = 0; index < std::min<int64_t>(passes_.size() - 1, 2); ++index) {
    partials_[index] =
        WorkspaceBuffer<>(ctx, passes_[index].result_count() * element_bytes(x.dtype()));
  }
}

void ReductionPlan::run_passes(const KernelContext& ctx, Reducer reducer) const {
  const TensorView x = ctx.input(0);
  if (passes_.empty()) {
    std::memcpy(ctx.output(0).data(), x.data(), x.bytes());
    return;
  }

  PassBuffers buffers{.from = x.data(), .to = nullptr, .element_bytes = element_bytes(x.dtype())};
  for (int64_t index = 0; index < passes_.size(); ++index) {
    const Pass& pass = passes_[index];
    const bool is_last = index + 1 == passes_.size();
    buffers.to = is_last ? ctx.output(0).data() : partials_[index % 2].data(ctx);

    (pass.inner == 1 ? run_row_pass : run_column_pass)(pass, reducer, buffers, ctx.threads());
    buffers.from = buffers.to;
  }
}

}  // namespace tenon::reduce
