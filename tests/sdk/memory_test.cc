// Tests that the recorder's resident memory stays within the option `buffer`
// (plus `ring`), however long the program runs, and that it leaks no file
// descriptors. ./dev soak runs these tests at full length.
//
// A scope is a named, timed block on one thread. A range is like a scope, but
// need not nest. A window is one period of recording, from start() to stop().
// The drain thread is gpuprof's background thread, which empties the per-thread
// event queues. `ring` is the size of the ring buffer, an in-memory trace that
// keeps the newest events. WorkSize(a, b) is a in an ordinary run, and b under
// ./dev soak.
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <latch>
#include <optional>
#include <random>
#include <thread>

#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

using SurvivesLongRuns = SdkTest;

TEST_F(SurvivesLongRuns, MemoryStaysWithinTheLimitIncludingStop) {
  const int64_t each = WorkSize(5'000'000, 250'000'000);
  const MemoryGrowth memory;
  Start();
  {
    // Four threads produce faster than the drain thread consumes, so the queues
    // fill.
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread(RecordScopes, each);
    }
  }
  stop();
  EXPECT_LE(memory.peak_growth(), options_.buffer);
  EXPECT_LE(memory.growth(), 4 * kMiB);
  EXPECT_EQ(ScopesIn(kTrace) + Overview(kTrace)["dropped_scopes"], 4 * each);
}

// Emits a random pattern of all kinds of events `rounds` times. Returns the
// number of scopes and ranges emitted.
int64_t EmitMix(uint32_t seed, int64_t rounds) {
  std::mt19937 random(seed);
  std::array<uint32_t, 16> pattern = {};
  for (uint32_t& kind : pattern) kind = random() % 6;
  int64_t emitted = 0;
  std::optional<Range> open;
  for (int64_t round = 0; round < rounds; ++round) {
    for (const uint32_t kind : pattern) {
      if (kind == 0) {
        GPUPROF_MARK("mark");
      } else if (kind == 1) {
        GPUPROF_COUNTER("counter", round);
      } else if (kind == 2) {
        GPUPROF_SCOPE("scope");
      } else if (kind == 3) {
        GPUPROF_SCOPE("outer");
        open.emplace("begins in a scope");
        ++emitted;
      } else if (kind == 4) {
        const gpuprof_number number = {0, round, 0};
        gpuprof_range_end(gpuprof_range_begin_number("n", 1, &number));
      } else {
        const Range brief("brief");
      }
      emitted += kind >= 2 ? 1 : 0;
    }
  }
  return emitted;
}

TEST_F(SurvivesLongRuns, MemoryStaysWithinTheLimitForEveryMixOfEvents) {
  const int64_t rounds = WorkSize(150'000, 10'000'000);
  options_.buffer = 16 * kMiB;
  Start();
  stop();  // Pages in the library's code before memory is measured.
  const MemoryGrowth memory;
  std::atomic<int64_t> emitted = 0;
  Start();
  for (const uint32_t first_seed : {1, 5, 9}) {
    std::array<std::jthread, 4> threads;
    for (uint32_t i = 0; i < threads.size(); ++i) {
      threads.at(i) = std::jthread(
          [&, seed = first_seed + i] { emitted += EmitMix(seed, rounds); });
    }
  }
  stop();
  EXPECT_LE(memory.peak_growth(), options_.buffer);
  const Row overview = Overview(kTrace);
  EXPECT_GT(overview["dropped_scopes"], 0);
  EXPECT_EQ(overview["scopes"] + overview["dropped_scopes"], emitted);
}

TEST_F(SurvivesLongRuns, MemoryIsReleasedAfterABurst) {
  const MemoryGrowth memory;
  Start();
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread(RecordScopes, 3'000'000);
    }
  }
  EXPECT_TRUE(Eventually([&] { return memory.growth() <= 6 * kMiB; }));
}

TEST_F(SurvivesLongRuns, ManyShortThreadsLeakNothing) {
  const int64_t count = WorkSize(20'000, 1'000'000);
  const MemoryGrowth memory;
  Start();
  const int64_t descriptors = CountEntries("/proc/self/fd");
  for (int64_t i = 0; i < count; ++i) {
    // If a thread were mistaken for an earlier thread with the same tid, its
    // scopes would nest in that thread's open scope.
    std::thread([] {
      static gpuprof_site left_open = {"left open", 0};
      gpuprof_scope_begin(&left_open);
      RecordScopes(1);
    }).join();
  }
  EXPECT_EQ(CountEntries("/proc/self/fd"), descriptors);
  stop();
  EXPECT_LE(memory.peak_growth(), 16 * kMiB);
  EXPECT_EQ(CountEntries("."), 1);  // The trace is the only file left behind.
  const std::vector<Row> tree = ReportRows(kTrace, "tree");
  ASSERT_EQ(tree.size(), 2);
  EXPECT_EQ(tree[0]["open"], count);
  EXPECT_EQ(tree[1]["count"], count);
}

TEST_F(SurvivesLongRuns, ManyWindowsLeakNothing) {
  const int64_t count = WorkSize(1000, 100'000);
  const auto window = [this] {
    Start();
    RecordScopes(1);
    stop();
  };
  window();
  const int64_t descriptors = CountEntries("/proc/self/fd");
  const MemoryGrowth memory;
  for (int64_t i = 1; i < count; ++i) window();
  EXPECT_LE(memory.growth(), 2 * kMiB);
  EXPECT_EQ(CountEntries("/proc/self/fd"), descriptors);
  EXPECT_EQ(ScopesIn(kTrace), count);
}

TEST_F(SurvivesLongRuns, RunningOutOfMemoryStopsRecordingAndAllowsARestart) {
  if (kSanitized) {
    GTEST_SKIP() << "a sanitizer cannot run under a tight RLIMIT_DATA";
  }
  options_.ring = 1024 * kMiB;
  Start();
  RecordNumberedScopes(100'000);
  flush();
  rlimit usual = {};
  getrlimit(RLIMIT_DATA, &usual);
  const rlimit none = {4096, usual.rlim_max};
  setrlimit(RLIMIT_DATA, &none);
  for (int i = 0; i < 10'000 && is_recording(); ++i) {
    RecordNumberedScopes(100'000);
  }
  setrlimit(RLIMIT_DATA, &usual);
  ASSERT_FALSE(is_recording());

  EXPECT_EQ(stop().message(), "out of memory");
  Start();
  GPUPROF_MARK("again");
  ASSERT_TRUE(snapshot("").ok());
  EXPECT_GE(ScopesIn(kTrace), 100'000);
  EXPECT_TRUE(RowsByName(kTrace, "marks").contains("again"));
}

TEST_F(SurvivesLongRuns, MemoryStaysWithinTheLimitWithARingBuffer) {
  const int64_t count = WorkSize(20'000'000, 2'000'000'000);
  options_.on_full = OnFull::kBlock;  // So that the ring fills on any machine.
  options_.ring = 4 * kMiB;
  options_.buffer = 16 * kMiB;
  const MemoryGrowth memory;
  Start();
  RecordNumberedScopes(count);
  EXPECT_LE(memory.peak_growth(), options_.ring + options_.buffer);
  ASSERT_TRUE(snapshot("").ok());
  const Row scope = RowsByName(kTrace, "scopes").at("scope");
  // The scopes carry the values 0 to count - 1. The oldest are gone, and the
  // rest are complete.
  EXPECT_EQ(scope["min_value"] + scope["count"], count);
  EXPECT_TRUE(kSanitized || scope["min_value"] > 0);
}

TEST_F(SurvivesLongRuns, TheEventsOfASleepingThreadAreFlushed) {
  options_.flush_interval = std::chrono::milliseconds(20);
  Start();
  std::latch done(1);
  const std::jthread sleeper([&] {
    RecordScopes(1);
    done.wait();
  });
  EXPECT_TRUE(Eventually([] { return Overview(kTrace)["scopes"] == 1; }));
  done.count_down();
}

}  // namespace
}  // namespace gpuprof::test
