#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

using Gram = std::vector<int64_t>;

/// The n-grams of the pool in their order. It holds those of one token, then those of two, etc.
std::vector<Gram> pooled_grams(const Attributes& call) {
  const Ints pool = call.attr<Ints>("pool");
  const Ints starts = call.attr<Ints>("starts");
  std::vector<Gram> grams;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t start = starts[length - 1];
    const int64_t stop = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    require(start <= stop && stop <= std::ssize(pool) && (stop - start) % length == 0,
            "'starts' must cut the pool into whole n-grams, but not those of length ", length);
    for (int64_t first = start; first < stop; first += length) {
      grams.emplace_back(pool.begin() + first, pool.begin() + first + length);
    }
  }
  return grams;
}

void count_grams_shape(ShapeContext& ctx) {
  const Ints columns = ctx.attr<Ints>("columns");
  require(!columns.empty() && columns.size() == pooled_grams(ctx).size(),
          "'columns' must have an entry for each n-gram of the pool");
  require(
      ctx.attr<Floats>("weights").empty() || ctx.attr<Floats>("weights").size() == columns.size(),
      "'weights' must be empty, or have an entry for each n-gram of the pool");
  require(ctx.attr<int64_t>("shortest") <= ctx.attr<int64_t>("longest"),
          "'shortest' must not exceed 'longest'");

  const Shape tokens = ctx.input(0);
  require(tokens.rank() == 1 || tokens.rank() == 2, "'tokens' must have rank 1 or 2");
  ctx.set_output(0, tokens.with_size(-1, Dim(std::ranges::max(columns)) + 1));
}

void count_grams_dtype(DTypeContext& ctx) {
  ctx.convert_input(0, DType::int64);
  ctx.set_output(0, DType::float32);
}

class GramCounter {
 public:
  explicit GramCounter(PrepareContext& ctx)
      : most_skipped_(ctx.attr<int64_t>("most_skipped")), once_(ctx.attr<bool>("once")) {
    const Floats weights = ctx.attr<Floats>("weights");
    const std::vector<Gram> grams = pooled_grams(ctx);
    for (size_t index = 0; index < grams.size(); ++index) {
      const int64_t length = std::ssize(grams[index]);
      if (length >= ctx.attr<int64_t>("shortest") && length <= ctx.attr<int64_t>("longest")) {
        const Score score{.column = ctx.attr<Ints>("columns")[index],
                          .weight = weights.empty() ? 1 : weights[index]};
        require(scores_.emplace(grams[index], score).second, "the pool holds the n-gram ",
                tuple_text(grams[index]), " twice");
        longest_ = length;
      }
    }
  }

  void run(KernelContext& ctx) const {
    const std::span<const int64_t> tokens = ctx.input(0).elements<int64_t>();
    const std::span<float> result = ctx.output(0).elements<float>();
    const size_t length = ctx.input(0).shape().back();
    const size_t width = ctx.output(0).shape().back();

    std::vector<double> counts(width);
    for (size_t row = 0; row < result.size() / width; ++row) {
      std::ranges::fill(counts, 0);
      for (size_t first = 0; first < length; ++first) {
        ctx.check_cancelled();
        count_from(tokens.subspan((row * length) + first, length - first), counts);
      }
      std::ranges::copy(counts, &result[row * width]);
    }
  }

 private:
  struct Score {
    int64_t column;
    double weight;
  };

  /// Counts the n-grams that start at the first token. That token alone counts only once.
  void count_from(Ints tokens, std::span<double> counts) const {
    const auto count = [&](const Gram& gram) {
      if (const auto found = scores_.find(gram); found != scores_.end()) {
        const auto [column, weight] = found->second;
        counts[column] = once_ ? weight : counts[column] + weight;
      }
    };

    Gram gram = {tokens[0]};
    count(gram);
    for (int64_t step = 1; step < std::ssize(tokens) && step - 1 <= most_skipped_; ++step) {
      gram.resize(1);
      for (int64_t next = step; next < std::ssize(tokens) && std::ssize(gram) < longest_;
           next += step) {
        gram.push_back(tokens[next]);
        count(gram);
      }
    }
  }

  int64_t most_skipped_;
  bool once_;
  int64_t longest_ = 0;
  std::map<Gram, Score> scores_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.count_grams", count_grams_shape, count_grams_dtype)
      .doc(
          "Counts, by weight, the n-grams of a pool in each row, where their tokens may lie apart.")
      .example("[7, 8, 7, 8], pool=[7, 7, 8], starts=[0, 1], columns=[1, 0], longest=2", "[2., 2.]")
      .input("tokens", DType::int32 | DType::int64)
      .output("counts")
      .required_attr<Ints>("pool")
      .required_attr<Ints>("starts")
      .range(0)
      .required_attr<Ints>("columns")
      .range(0)
      .attr("weights", Floats())
      .attr("once", false)
      .attr("shortest", 1)
      .range(1)
      .attr("longest", 1)
      .range(1)
      .attr("most_skipped", 0)
      .range(0)
      .kernel<GramCounter>("cpu");
}

}  // namespace tenon::onnx_format
