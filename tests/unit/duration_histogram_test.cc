// Tests DurationHistogram's statistics. The expected values come from Python's
// statistics module, or from sorting the same input.
#include "analysis/util/duration_histogram.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

namespace gpuprof::analysis {
namespace {

// Returns count, total, mean, median, p99, min, max and standard deviation.
std::vector<int64_t> StatisticsOf(const std::vector<int64_t>& values) {
  DurationHistogram durations;
  for (const int64_t value : values) durations.Add(value);
  std::vector<int64_t> stats;
  for (const Cell& cell : durations.Cells()) {
    stats.push_back(static_cast<int64_t>(std::get<WideInt>(cell)));
  }
  return stats;
}

// Python's statistics module gives the mean 2000.5, the median 1501 and the
// standard deviation 1779.51.
TEST(DurationHistogram, IsExactForFewValues) {
  EXPECT_THAT(StatisticsOf({1000, 4500, 500, 2002}),
              testing::ElementsAre(4, 8002, 2001, 1501, 4500, 500, 4500, 1780));
  EXPECT_THAT(StatisticsOf({7}), testing::ElementsAre(1, 7, 7, 7, 7, 7, 7, 0));
}

TEST(DurationHistogram, KeepsASmallStandardDeviationOfLargeValues) {
  constexpr int64_t kWeek = 604'800'000'000'000;
  EXPECT_EQ(StatisticsOf({kWeek - 10, kWeek, kWeek + 10}).back(), 10);
}

// The histogram is exact for up to 128 values, so these counts are above that.
TEST(DurationHistogram, QuantilesAreWithinOnePercent) {
  std::mt19937 random(1);
  for (const int count : {129, 1001, 100'001}) {
    for (const double centre : {2.0, 5.0, 12.0, 22.0}) {
      std::lognormal_distribution<double> distribution(centre, 1.5);
      std::vector<int64_t> values(count);
      for (int64_t& value : values) value = std::llround(distribution(random));
      const std::vector<int64_t> stats = StatisticsOf(values);
      std::sort(values.begin(), values.end());
      const auto median = static_cast<double>(values[count / 2]);
      const auto p99 = static_cast<double>(
          values[std::llround(std::ceil(count * 0.99)) - 1]);
      EXPECT_EQ(stats[1],
                std::accumulate(values.begin(), values.end(), int64_t{0}));
      EXPECT_NEAR(stats[3], median, median / 100);
      EXPECT_NEAR(stats[4], p99, p99 / 100);
      EXPECT_EQ(stats[5], values.front());
      EXPECT_EQ(stats[6], values.back());
    }
  }
}

// The first part gets `first` values. The sizes lie on both sides of 128, where
// a histogram stops being exact. Multiplying by a prime scatters the values.
TEST(DurationHistogram, MergingTwoPartsEqualsAddingAllValues) {
  for (const int64_t count : {3, 128, 129, 200, 5000}) {
    for (const int64_t first : {0, 1, 100, 130}) {
      DurationHistogram whole;
      DurationHistogram parts[2];
      for (int64_t i = 0; i < count; ++i) {
        whole.Add(i * 7919 % 100'003);
        parts[i < first ? 0 : 1].Add(i * 7919 % 100'003);
      }
      parts[0] += parts[1];
      EXPECT_EQ(parts[0].Cells(), whole.Cells()) << count << ' ' << first;
    }
  }
}

}  // namespace
}  // namespace gpuprof::analysis
