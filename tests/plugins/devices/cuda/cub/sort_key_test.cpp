#include "sort_key.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "cases/case.hpp"

namespace tenon::test {
namespace {

/// Every pattern of up to 16 bits. Wider ones are each of those at the top, with the bits below it
/// clear (twice, for ties), all set, the last alone set, and random. They come in no order.
std::vector<uint64_t> bit_patterns(int64_t width) {
  const int64_t below = std::max<int64_t>(width - 16, 0);
  const uint64_t tail = (uint64_t{1} << below) - 1;
  std::mt19937_64 generator(width);

  std::vector<uint64_t> patterns;
  for (uint64_t top = 0; top < uint64_t{1} << (width - below); ++top) {
    const uint64_t head = top << below;
    patterns.insert(patterns.end(), 2, head);
    if (below > 0) {
      patterns.insert(patterns.end(), {head | tail, head | 1U, head | (generator() & tail)});
    }
  }
  std::ranges::shuffle(patterns, generator);
  return patterns;
}

class SortKeys : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(, SortKeys, testing::ValuesIn(sdk::kDTypes),
                         testing::PrintToStringParamName());

TEST_P(SortKeys, GiveAStableSortTheCpusOrderAndFitTheElementsWidth) {
  const DType dtype = GetParam();
  const int64_t width = 8 * element_bytes(dtype);
  const std::vector<uint64_t> patterns = bit_patterns(dtype == DType::boolean ? 1 : width);
  const Tensor words = strict_runtime().tensor(std::span(patterns), {std::ssize(patterns)});
  const Tensor bits = run_op("cast", {words}, {{"dtype", storage_dtype(dtype)}});
  const Tensor x = Tensor::copy_of(strict_runtime(), dtype, bits.shape(), bits.data());

  for (const bool descending : {false, true}) {
    const sort::KeyMapping mapping = sort::key_mapping(dtype, descending);
    std::vector<uint64_t> keys(patterns.size());
    std::ranges::transform(patterns, keys.begin(), [&](uint64_t one) { return mapping.key(one); });

    std::vector<int64_t> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.data(), order.data() + order.size(),
                     [key = keys.data()](int64_t a, int64_t b) { return key[a] < key[b]; });

    EXPECT_EQ(order, run_op("argsort", {x}, {{"descending", descending}}).to_vector<int64_t>());
    EXPECT_LE(std::ranges::max(keys), UINT64_MAX >> (64 - width));
  }
}

}  // namespace
}  // namespace tenon::test
