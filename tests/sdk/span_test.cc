// Tests spans, the form of scope that the language bindings use. Unlike a
// scope, a span may end in any order and on any thread. Also tests the C
// functions that take names at run time.
//
// A window is one period of recording, from start() to stop().
#include <algorithm>
#include <atomic>
#include <random>
#include <string_view>
#include <vector>

#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

using std::chrono::milliseconds;

class Spans : public SdkTest {
 protected:
  // Records only the program's own calls of gpuprof (no CUDA, MPI or NVTX), so
  // that a complete trace has no warning.
  Spans() { options_.trace = "none"; }

  static gpuprof_span Begin(std::string_view name,
                            const gpuprof_number* number = nullptr) {
    return gpuprof_span_begin(name.data(), name.size(), number);
  }

  // Returns the time that a scope spent in its children.
  static int64_t ChildTimeNs(const Row& row) {
    return row["total_ns"] - row["self_ns"];
  }
};

TEST_F(Spans, NestWithScopesAndKeepTheirValues) {
  Start();
  const gpuprof_number three = {.integer = 3};
  const gpuprof_span outer = Begin("outer", &three);
  {
    GPUPROF_SCOPE("between");
    const gpuprof_number half = {.is_real = 1, .real = 0.5};
    gpuprof_span_end(Begin("inner", &half));
  }
  gpuprof_span_end(outer);
  const auto rows = StopAndRead();
  EXPECT_EQ(ChildTimeNs(rows.at("outer")), rows.at("between")["total_ns"]);
  EXPECT_EQ(ChildTimeNs(rows.at("between")), rows.at("inner")["total_ns"]);
  EXPECT_EQ(rows.at("outer")["max_value"], 3);
  EXPECT_EQ(rows.at("inner").Get<double>("max_value"), 0.5);
}

TEST_F(Spans, ASpanMayOutliveTheScopeAroundIt) {
  Start();
  gpuprof_span span = 0;
  {
    GPUPROF_SCOPE("short");
    span = Begin("long");
  }
  RecordSlowScope("later", milliseconds(5));
  gpuprof_span_end(span);
  const auto rows = StopAndRead();
  EXPECT_EQ(rows.at("short")["count"], 1);
  EXPECT_EQ(rows.at("long")["count"], 1);
  EXPECT_GE(rows.at("long")["total_ns"], rows.at("later")["total_ns"]);
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Spans, EndInAnyOrder) {
  Start();
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed,cert-*)
  for (int round = 0; round < 100; ++round) {
    std::vector<gpuprof_span> spans(10);
    for (gpuprof_span& span : spans) span = Begin("span");
    std::shuffle(spans.begin(), spans.end(), random);
    for (const gpuprof_span span : spans) {
      GPUPROF_SCOPE("scope");
      gpuprof_span_end(span);
    }
  }
  const auto rows = StopAndRead();
  EXPECT_EQ(rows.at("span")["count"], 1000);
  EXPECT_EQ(rows.at("scope")["count"], 1000);
  EXPECT_EQ(Overview(kTrace)["scopes"], 2000);
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Spans, ASpanMayEndOnAnotherThread) {
  Start();
  {
    GPUPROF_SCOPE("until its end");
    const gpuprof_span span = Begin("handed over");
    std::thread([span] {
      RecordSlowScope("elsewhere", milliseconds(5));
      gpuprof_span_end(span);
    }).join();
  }
  ASSERT_TRUE(flush().ok());
  RecordSlowScope("after", milliseconds(5));
  gpuprof_span_end(Begin("next"));
  const auto rows = StopAndRead();
  EXPECT_EQ(rows.at("handed over")["count"], 1);
  EXPECT_THAT(
      rows.at("handed over")["total_ns"],
      testing::AllOf(testing::Ge(rows.at("elsewhere")["total_ns"]),
                     testing::Le(rows.at("until its end")["total_ns"])));
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Spans, ManyEndOnAnotherThreadWhileBothThreadsRecord) {
  constexpr int kCount = 2000;
  Start();
  std::atomic<gpuprof_span> pending = 0;
  std::thread consumer([&] {
    for (int taken = 0; taken < kCount; std::this_thread::yield()) {
      if (const gpuprof_span span = pending.exchange(0)) {
        gpuprof_span_end(span);
        ++taken;
      }
    }
  });
  for (int i = 0; i < kCount; ++i) {
    pending = Begin("handed over");
    while (pending != 0) std::this_thread::yield();
  }
  consumer.join();
  gpuprof_span_end(Begin("next"));
  EXPECT_EQ(StopAndRead().at("handed over")["count"], kCount);
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Spans, ASpanFromAnEarlierWindowEndsNothing) {
  EXPECT_EQ(Begin("before"), 0);
  Start();
  const gpuprof_span stale = Begin("stale");
  ASSERT_TRUE(stop().ok());
  Start();
  const gpuprof_span fresh = Begin("fresh");
  gpuprof_span_end(stale);
  RecordSlowScope("inside", milliseconds(1));
  gpuprof_span_end(fresh);
  const auto rows = StopAndRead();
  EXPECT_EQ(rows.at("stale")["open"], 1);
  EXPECT_EQ(ChildTimeNs(rows.at("fresh")), rows.at("inside")["total_ns"]);
}

TEST_F(Spans, CountersAndMarksTakeDynamicNames) {
  Start();
  // The second argument is the length of the name.
  gpuprof_counter_dynamic("loss, and more", 4, 0.25);
  gpuprof_mark_dynamic("saved, and more", 5);
  EXPECT_EQ(StopAndRead("counters").at("loss").Get<double>("last"), 0.25);
  EXPECT_EQ(RowsByName(kTrace, "marks").at("saved")["count"], 1);
}

TEST_F(Spans, TheNextStepCounterSetsStepNumbers) {
  Start();
  // A counter of this name sets the number of the next step, the interval
  // between two GPUPROF_STEP calls. 1e300 is too large and is ignored, so the
  // numbering continues.
  GPUPROF_COUNTER("next step", 500);
  GPUPROF_STEP();
  GPUPROF_COUNTER("next step", 1e300);
  GPUPROF_STEP();
  GPUPROF_STEP();
  ASSERT_TRUE(stop().ok());
  const std::vector<Row> steps = ReportRows(kTrace, "steps");
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0]["step"], 500);
  EXPECT_EQ(steps[1]["step"], 501);
}

}  // namespace
}  // namespace gpuprof::test
