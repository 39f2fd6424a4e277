#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "analysis/util/duration_histogram.h"

namespace gpuprof::analysis {
namespace {

// count, total, mean, median, p99, min, max, stddev
std::vector<int64_t> RunningStats(const std::vector<int64_t>& values) {
  DurationHistogram durations;
  for (const int64_t value : values) durations.Add(value);
  std::vector<int64_t> figures;
  for (const Cell& cell : durations.Cells()) {
    figures.push_back(static_cast<int64_t>(std::get<WideInt>(cell)));
  }
  return figures;
}

// Python's statistics module gives 2000.5, 1501 and 1779.51.
TEST(DurationHistogram, AreExactForFewValues) {
  EXPECT_THAT(RunningStats({1000, 4500, 500, 2002}),
              testing::ElementsAre(4, 8002, 2001, 1501, 4500, 500, 4500, 1780));
  EXPECT_THAT(RunningStats({7}), testing::ElementsAre(1, 7, 7, 7, 7, 7, 7, 0));
}

TEST(DurationHistogram, KeepASmallSpreadOfLongTimes) {
  constexpr int64_t kWeek = 604'800'000'000'000;
  EXPECT_EQ(RunningStats({kWeek - 10, kWeek, kWeek + 10}).back(), 10);
}

TEST(DurationHistogram, HaveQuantilesWithinOnePercent) {
  std::mt19937 random(1);
  for (const int count : {129, 1001, 100'001}) {
    for (const double centre : {2.0, 5.0, 12.0, 22.0}) {
      std::lognormal_distribution<double> spread(centre, 1.5);
      std::vector<int64_t> values(count);
      for (int64_t& value : values) value = std::llround(spread(random));
      const std::vector<int64_t> figures = RunningStats(values);
      std::sort(values.begin(), values.end());
      const auto median = static_cast<double>(values[count / 2]);
      const auto p99 = static_cast<double>(
          values[std::llround(std::ceil(count * 0.99)) - 1]);
      EXPECT_EQ(figures[1],
                std::accumulate(values.begin(), values.end(), int64_t{0}));
      EXPECT_NEAR(figures[3], median, median / 100);
      EXPECT_NEAR(figures[4], p99, p99 / 100);
      EXPECT_EQ(figures[5], values.front());
      EXPECT_EQ(figures[6], values.back());
    }
  }
}

TEST(DurationHistogram, PartsAddUpToTheWhole) {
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
