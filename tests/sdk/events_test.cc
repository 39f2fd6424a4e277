// Tests what the public macros and gpuprof::Range record. Each test records a
// known sequence through libgpuprof.so and reads the trace back.
//
// Scopes nest on one thread. A range need not nest, and may end on another
// thread. flush() ends a chunk, the unit in which a trace is written. A
// background thread drains the event queue of each thread into chunks.
#include <chrono>
#include <cmath>
#include <thread>

#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

using std::chrono_literals::operator""ms;
using Events = SdkTest;

class EventsByClock : public SdkTest,
                      public testing::WithParamInterface<Clock> {};

// The bounds hold on any machine, however slow: a scope lasts at least as long
// as the code inside it, and at most as long as the code around it.
TEST_P(EventsByClock, AScopeAgreesWithTheSystemClock) {
  options_.clock = GetParam();
  Start();
  int64_t inside = 0;
  int64_t outside = -NowNs();
  {
    GPUPROF_SCOPE("outer");
    inside -= NowNs();
    // Long enough for the low 32 bits of the clock to wrap around. kAuto counts
    // CPU cycles, and kSystem nanoseconds (2^32 ns is 4.3 s).
    std::this_thread::sleep_for(GetParam() == Clock::kAuto ? 2500ms : 4400ms);
    GPUPROF_SCOPE("inner");
    std::this_thread::sleep_for(20ms);
    inside += NowNs();
  }
  outside += NowNs();
  const auto scopes = StopAndRead();
  EXPECT_GE(scopes.at("outer")["total_ns"], inside - kClockErrorNs);
  EXPECT_LE(scopes.at("outer")["total_ns"], outside + kClockErrorNs);
  EXPECT_GE(scopes.at("inner")["total_ns"], 20'000'000 - kClockErrorNs);
  EXPECT_GE(scopes.at("outer")["self_ns"], 2'500'000'000 - kClockErrorNs);
  EXPECT_EQ(scopes.at("outer")["self_ns"] + scopes.at("inner")["total_ns"],
            scopes.at("outer")["total_ns"]);
}
INSTANTIATE_TEST_SUITE_P(Both, EventsByClock,
                         testing::Values(Clock::kAuto, Clock::kSystem),
                         [](const auto& test) {
                           return detail::OptionText(test.param);
                         });

TEST_F(Events, TheTreeSeparatesAScopeByParent) {
  Start();
  {
    GPUPROF_SCOPE("first");
    RecordScopes(2);
  }
  {
    GPUPROF_SCOPE("second");
    RecordScopes(3);
  }
  stop();
  const std::vector<Row> tree = ReportRows(kTrace, "tree");
  std::map<std::string, int64_t> below;
  for (const Row& row : tree) {
    if (row.IsMissing("parent")) continue;
    below[tree.at(row["parent"]).Get<std::string>("name")] = row["count"];
  }
  EXPECT_EQ(below,
            (std::map<std::string, int64_t>{{"first", 2}, {"second", 3}}));
}

TEST_F(Events, ScopesKeepTheirValuesAcrossChunks) {
  Start();
  {
    GPUPROF_SCOPE("whole", INT64_MIN + 1);
    GPUPROF_SCOPE("whole", 7U);
    GPUPROF_SCOPE("real", 0.25F);
    flush();
    GPUPROF_COUNTER("after", 3);
  }
  const auto scopes = StopAndRead();
  EXPECT_EQ(scopes.at("whole")["min_value"], INT64_MIN + 1);
  EXPECT_EQ(scopes.at("whole")["max_value"], 7);
  EXPECT_EQ(scopes.at("real").Get<double>("max_value"), 0.25);
  EXPECT_EQ(RowsByName(kTrace, "counters").at("after").Get<double>("last"), 3);
}

TEST_F(Events, CountersMarksAndStepsAreRecorded) {
  Start();
  for (const double value : {4.0, -1.5, std::nan(""), 0.5}) {
    GPUPROF_COUNTER("loss", value);
    GPUPROF_STEP();
  }
  std::thread([] { GPUPROF_COUNTER("loss", 1); }).join();
  GPUPROF_MARK("checkpoint");
  const Row loss = StopAndRead("counters").at("loss");
  EXPECT_EQ(loss["count"], 5);
  EXPECT_EQ(loss["non_finite"], 1);
  EXPECT_EQ(loss.Get<double>("min"), -1.5);
  EXPECT_EQ(loss.Get<double>("max"), 4);
  EXPECT_EQ(loss.Get<double>("mean"), 1);
  EXPECT_EQ(loss.Get<double>("last"), 1);
  EXPECT_EQ(RowsByName(kTrace, "marks").at("checkpoint")["count"], 1);
  // A step is the interval between two GPUPROF_STEP calls, so four calls make
  // three.
  EXPECT_EQ(Overview(kTrace)["steps"], 3);
}

TEST_F(Events, ArgumentsAreEvaluatedOnlyWhileRecording) {
  int evaluated = 0;
  const auto record = [&] {
    GPUPROF_SCOPE_DYNAMIC("request " + std::to_string(++evaluated));
    GPUPROF_SCOPE("numbered", ++evaluated);
    GPUPROF_COUNTER("counter", ++evaluated);
  };
  record();
  EXPECT_EQ(evaluated, 0);
  Start();
  record();
  EXPECT_EQ(evaluated, 3);
  EXPECT_TRUE(StopAndRead().contains("request 1"));
}

TEST_F(Events, NamesMayContainAnyBytesAndAreCutAt64KiB) {
  const std::string bytes("\0\xff\n\"", 4);
  Start();
  GPUPROF_SCOPE_DYNAMIC(bytes);
  GPUPROF_SCOPE_DYNAMIC(static_cast<const char*>(nullptr));
  GPUPROF_SCOPE_DYNAMIC(std::string(1 << 20, 'x'));
  EXPECT_THAT(StopAndRead(), testing::UnorderedElementsAre(
                                 testing::Key(bytes), testing::Key(""),
                                 testing::Key(std::string(64 << 10, 'x'))));
}

TEST_F(Events, TooManyDynamicNamesAreCountedAndStaticNamesStillWork) {
  constexpr int kNames = 300'000;
  options_.on_full = OnFull::kBlock;
  Start();
  for (int i = 0; i < kNames; ++i) {
    GPUPROF_SCOPE_DYNAMIC(std::to_string(i));
  }
  RecordScopes(1);
  stop();
  // The name table has 2^18 - 1 entries, of which dynamic names may take three
  // quarters: 196,605. This file's name and the scope's location take two of
  // them. The filter for "o" leaves out the names that are numbers.
  const auto rest = RowsByName(kTrace, "scopes", {.name_part = "o"});
  EXPECT_EQ(rest.at("scope")["count"], 1);
  EXPECT_EQ(rest.at("(too many names)")["count"], kNames - 196'603);
  EXPECT_EQ(Overview(kTrace)["lost_names"], kNames - 196'603);
  EXPECT_EQ(Overview(kTrace)["scopes"], kNames + 1);
}

TEST_F(Events, RangesOverlapAndMoveBetweenThreads) {
  Start();
  Range first("first");
  Range second("second");
  const Range unended("unended");
  first.end();
  first.end();
  flush();
  std::thread([range = std::move(second)] {
    std::this_thread::sleep_for(5ms);
  }).join();
  const auto scopes = StopAndRead();
  EXPECT_EQ(scopes.at("first")["count"], 1);
  EXPECT_EQ(scopes.at("second")["count"], 1);
  EXPECT_GE(scopes.at("second")["total_ns"], 4'900'000);
  EXPECT_EQ(scopes.at("unended")["open"], 1);
}

TEST_F(Events, RangesPairUpWhicheverThreadIsDrainedFirst) {
  constexpr int kRanges = 20'000;
  Start();
  RecordScopes(1);  // Makes this thread's queue be drained before the other's.
  std::vector<Range> ranges(kRanges);
  std::atomic<int> begun = 0;
  std::thread producer([&] {
    for (Range& range : ranges) {
      range = Range("moved");
      ++begun;
    }
  });
  for (int i = 0; i < kRanges; ++i) {
    while (begun <= i) std::this_thread::yield();
    ranges[i].end();
  }
  producer.join();
  const Row moved = StopAndRead().at("moved");
  EXPECT_EQ(moved["count"], kRanges);
  EXPECT_EQ(moved["open"], 0);
}

// "skipped" is ended on the wrong thread, and again after its parent has ended.
// Neither call may end it or any other scope. A gpuprof_site holds a constant
// name for the C API.
TEST_F(Events, ASkippedOrMisplacedEndAffectsNoOtherScope) {
  static gpuprof_site skipped = {"skipped", 0};
  Start();
  gpuprof_scope scope = 0;
  {
    GPUPROF_SCOPE("outer");
    scope = gpuprof_scope_begin(&skipped);
    std::thread([scope] {
      GPUPROF_SCOPE("other thread");
      gpuprof_scope_end(scope);
    }).join();
  }
  gpuprof_scope_end(scope);
  gpuprof_scope_end(0);
  RecordScopes(1);
  const auto tree = StopAndRead("tree");
  EXPECT_EQ(tree.at("outer")["count"], 1);
  EXPECT_EQ(tree.at("skipped")["open"], 1);
  EXPECT_EQ(tree.at("other thread")["count"], 1);
  EXPECT_EQ(tree.at("scope")["depth"], 0);
}

TEST_F(Events, ThreadsKeepTheirNames) {
  set_thread_name("named early");
  Start();
  RecordScopes(2);
  std::thread([] {
    RecordScopes(3);
    set_thread_name("named late");
  }).join();
  const auto threads = StopAndRead("threads");
  EXPECT_EQ(threads.at("named early")["scopes"], 2);
  EXPECT_EQ(threads.at("named late")["scopes"], 3);
}

TEST_F(Events, UnrecordedValuesAreMissingRatherThanZero) {
  Start();
  RecordScopes(1);
  EXPECT_TRUE(StopAndRead().at("scope").IsMissing("gpu_ns"));
  EXPECT_TRUE(Overview(kTrace).IsMissing("gpu_ops"));
  EXPECT_TRUE(Overview(kTrace).IsMissing("rank"));
}

}  // namespace
}  // namespace gpuprof::test
