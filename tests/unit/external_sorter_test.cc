// Tests ExternalSorter, which spills to temporary files, against an in-memory
// sort of the same values.
#include "analysis/util/external_sorter.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <random>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {
namespace {

TEST(ExternalSorter, SortsWhatDoesNotFitInMemory) {
  std::mt19937 random(1);
  std::vector<uint32_t> expected;
  // Each keeps 4000 bytes, or 1000 values, in memory.
  ExternalSorter<uint32_t> first(4000);
  ExternalSorter<uint32_t> second(4000);
  for (int i = 0; i < 10'500; ++i) {
    (i % 3 == 0 ? first : second).Add(expected.emplace_back(random()));
  }
  first.MergeFrom(second);
  absl::c_sort(expected);
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<uint32_t> sorted;
    first.ForEach([&](uint32_t value) { sorted.push_back(value); });
    EXPECT_EQ(sorted, expected);
  }
  EXPECT_TRUE(first.status().ok());
}

// A file size limit of zero makes the spill fail.
TEST(ExternalSorter, ReportsWhyItCannotSpillToDisk) {
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit none = {0, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &none);
  ExternalSorter<int> sorter(8);
  for (int i = 0; i < 10; ++i) sorter.Add(i);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(std::string(sorter.status().message()),
              testing::HasSubstr("File too large; see TMPDIR"));
}

}  // namespace
}  // namespace gpuprof::analysis
