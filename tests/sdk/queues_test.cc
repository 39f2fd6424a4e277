// Tests the per-thread event queues when they are full or deeply nested. Every
// event must be either in the trace or counted as dropped. The option `buffer`
// limits the memory of all queues together. When it is used up, a thread drops
// events, or waits if on_full is kBlock.
#include <latch>
#include <thread>

#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

class Queues : public SdkTest {
 protected:
  static constexpr int kThreads = 4;
  static constexpr int64_t kRounds = 300'000;

  // Records from four threads into a 64 KiB buffer, faster than it is drained.
  void Flood() {
    options_.buffer = 64 << 10;
    Start();
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {
        GPUPROF_SCOPE("whole thread");
        for (int i = 0; i < kRounds; ++i) {
          GPUPROF_SCOPE("outer", i);
          const Range range("range");
          GPUPROF_SCOPE("inner");
          GPUPROF_COUNTER("counter", i);
          GPUPROF_MARK("mark");
        }
      });
    }
  }
};

TEST_F(Queues, KeptPlusDroppedEqualsEmitted) {
  Flood();
  int64_t kept = 0;
  for (const auto& [name, scope] : StopAndRead()) {
    kept += scope["count"];
    EXPECT_EQ(scope["open"], 0) << name;
  }
  const Row overview = Overview(kTrace);
  EXPECT_GT(overview["dropped_scopes"], 0);
  // Each round has two scopes and a range, which counts as a scope. Each thread
  // adds "whole thread".
  EXPECT_EQ(kept + overview["dropped_scopes"], kThreads * (3 * kRounds + 1));
  EXPECT_EQ(RowsByName(kTrace, "counters").at("counter")["count"] +
                overview["dropped_counters"],
            kThreads * kRounds);
  EXPECT_EQ(RowsByName(kTrace, "marks").at("mark")["count"] +
                overview["dropped_marks"],
            kThreads * kRounds);
  EXPECT_THAT(Warnings(kTrace), testing::HasSubstr("dropped scopes"));
}

TEST_F(Queues, BlockingLosesNothing) {
  options_.on_full = OnFull::kBlock;
  Flood();
  const auto tree = StopAndRead("tree");
  EXPECT_EQ(Overview(kTrace)["dropped_scopes"], 0);
  EXPECT_EQ(tree.at("inner")["count"], kThreads * kRounds);
  EXPECT_EQ(tree.at("inner")["depth"], 2);
  EXPECT_EQ(tree.at("range")["count"], kThreads * kRounds);
}

TEST_F(Queues, IdleThreadsCannotStarveABusyOne) {
  constexpr int kIdle = 20;
  options_.buffer = 64 << 10;
  options_.on_full = OnFull::kBlock;
  Start();
  std::latch recorded(kIdle);
  std::latch done(1);
  std::vector<std::jthread> threads(kIdle);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      RecordScopes(1);
      recorded.count_down();
      done.wait();
    });
  }
  recorded.wait();
  RecordScopes(200'000);
  // The idle threads' scopes are in the trace although those threads never
  // flushed or exited.
  EXPECT_EQ(StopAndRead().at("scope")["count"], 200'000 + kIdle);
  done.count_down();
}

// Records `depth` nested scopes named "Recurse".
void Recurse(int depth) {
  GPUPROF_FUNCTION();
  if (depth > 1) Recurse(depth - 1);
}

// 2048 is kMaxDepth in lib/record/recorder/thread_queue.h. Deeper scopes are
// kept only while the queue's current block of memory has room, so the number
// of drops is not exact.
TEST_F(Queues, NestingPastTheLimitIsCounted) {
  Start();
  Recurse(2048);
  flush();
  EXPECT_EQ(Overview(kTrace)["dropped_scopes"], 0);
  Recurse(10'000);
  const Row recurse = StopAndRead().at("gpuprof::test::Recurse");
  const int64_t dropped = Overview(kTrace)["dropped_scopes"];
  EXPECT_GT(dropped, 0);
  EXPECT_LE(dropped, 10'000 - 2048);
  EXPECT_EQ(recurse["count"] + dropped, 12'048);
  EXPECT_EQ(recurse["open"], 0);
}

}  // namespace
}  // namespace gpuprof::test
