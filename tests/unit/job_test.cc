// Tests the MPI analyses (wait states, efficiency, clock alignment and the
// communication matrix) on synthetic traces. The tests choose every timestamp,
// so each expected value follows from the numbers in the test.
//
// AddCall takes a name, a begin and an end in nanoseconds, and what the call
// sent or received. A wait lasts from entering a call until the late rank
// enters its matching call. Send and Received take the peer, the bytes and, for
// a non-blocking call, a request id.
#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "analysis/compare/waiting_times.h"
#include "analysis/framework/stats.h"
#include "support/read_back.h"
#include "support/synthetic_job.h"

namespace gpuprof::test {
namespace {

using format::Collective;
using format::CommEvent;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr int64_t kUs = 1'000;
constexpr int64_t kMs = 1'000'000;

class Job : public FolderTest {
 protected:
  void MakeRanks(uint32_t size, bool on_one_host = true) {
    for (uint32_t rank = 0; rank < size; ++rank) {
      ranks_.emplace_back(rank, size,
                          absl::StrCat("node", on_one_host ? 0 : rank));
    }
  }

  // Saves the ranks built so far, and returns the rows of a report on them.
  std::vector<Row> Report(const std::string& report,
                          const analysis::Filter& filter = {}) {
    for (SyntheticRank& rank : std::exchange(ranks_, {})) {
      std::move(rank).Save(".");
    }
    return ReportRows(".", report, filter);
  }

  // Returns (kind of wait, late rank, wait time) for each row of the report
  // "waits".
  std::vector<std::tuple<std::string, int64_t, int64_t>> Waits() {
    std::vector<std::tuple<std::string, int64_t, int64_t>> waits;
    for (const Row& row : Report("waits")) {
      waits.emplace_back(row.Get<std::string>("kind"), row["rank"],
                         row["wait_ns"]);
    }
    return waits;
  }

  // Builds a job with one collective. Rank i enters it at entries[i], and all
  // ranks leave it at 1000. `root` is given for a broadcast or a reduce.
  void MakeCollective(Collective kind, const std::vector<int64_t>& entries,
                      uint32_t root = format::kNoId) {
    MakeRanks(entries.size());
    for (size_t i = 0; i < entries.size(); ++i) {
      ranks_[i].AddCall("MPI_Collective", entries[i], 1000,
                        {ranks_[i].Collective(kind, 8, root)});
    }
  }

  std::vector<SyntheticRank> ranks_;
};

TEST_F(Job, ALateSendCausesAWaitAndABufferedSendDoesNot) {
  MakeRanks(2);
  ranks_[0].AddCall("MPI_Send", 400, 410, {ranks_[0].Send(1, 8)});
  ranks_[1].AddCall("MPI_Recv", 100, 450, {ranks_[1].Received(0, 8)});
  ranks_[0].AddCall("MPI_Send", 500, 510, {ranks_[0].Send(1, 8)});
  ranks_[1].AddCall("MPI_Recv", 900, 910, {ranks_[1].Received(0, 8)});
  EXPECT_THAT(Waits(), ElementsAre(FieldsAre("late-sender", 0, 300)));
}

TEST_F(Job, ALateReceiverIsMeasuredToWhenItsReceiveWasPosted) {
  MakeRanks(2);
  ranks_[0].AddCall("MPI_Ssend", 100, 990, {ranks_[0].Send(1, 8)});
  ranks_[1].AddCall("MPI_Irecv", 350, 360,
                    {{.kind = CommEvent::Kind::kReceivePosted, .request = 1}});
  ranks_[1].AddCall("MPI_Wait", 900, 1000, {ranks_[1].Received(0, 8, 1)});
  EXPECT_THAT(Waits(), ElementsAre(FieldsAre("late-receiver", 1, 250)));
}

TEST_F(Job, AWaitallIsAttributedToTheLatestSender) {
  MakeRanks(3);
  ranks_[0].AddCall("MPI_Waitall", 100, 800,
                    {ranks_[0].Received(1, 8, 1), ranks_[0].Received(2, 8, 2)});
  ranks_[1].AddCall("MPI_Send", 700, 710, {ranks_[1].Send(0, 8)});
  ranks_[2].AddCall("MPI_Send", 300, 310, {ranks_[2].Send(0, 8)});
  EXPECT_THAT(Waits(), ElementsAre(FieldsAre("late-sender", 1, 600)));
}

TEST_F(Job, AllRanksWaitForTheLastInAnAllReduce) {
  MakeCollective(Collective::kAllReduce, {100, 700, 400});
  EXPECT_THAT(Waits(), ElementsAre(FieldsAre("collective", 1, 600 + 300)));
}

TEST_F(Job, RanksWaitOnlyForTheRootInABroadcast) {
  MakeCollective(Collective::kBroadcast, {100, 700, 400}, 2);
  EXPECT_THAT(Waits(), ElementsAre(FieldsAre("collective", 2, 300)));
}

TEST_F(Job, OnlyTheRootWaitsInAReduce) {
  MakeCollective(Collective::kReduce, {100, 700, 400}, 2);
  EXPECT_THAT(Waits(), ElementsAre(FieldsAre("collective", 1, 300)));
}

TEST_F(Job, RanksWaitOnlyForLowerRanksInAScan) {
  MakeCollective(Collective::kScan, {100, 700, 400});
  EXPECT_THAT(Waits(), ElementsAre(FieldsAre("collective", 1, 300)));
}

// In the report "waits", the column "scope" is the scope that made the sender
// late, and "call_scope" is the scope around its send.
TEST_F(Job, AWaitIsAttributedToALongScopeBeforeShortCalls) {
  MakeRanks(2);
  ranks_[0].Begin("solve", 0);
  ranks_[0].End(900);
  ranks_[0].Begin("exchange", 900);
  ranks_[0].AddCall("MPI_Irecv", 905, 910);
  ranks_[0].AddCall("MPI_Send", 930, 940, {ranks_[0].Send(1, 8)});
  ranks_[0].End(950);
  ranks_[1].AddCall("MPI_Recv", 0, 950, {ranks_[1].Received(0, 8)});
  const Row top = Report("waits").at(0);
  EXPECT_EQ(top.Get<std::string>("scope"), "solve");
  EXPECT_EQ(top.Get<std::string>("call_scope"), "exchange");
}

TEST_F(Job, AWaitIsNotAttributedToAScopeBeforeABarrier) {
  MakeRanks(2);
  for (const int rank : {0, 1}) {
    ranks_[rank].Begin("read input", 0);
    ranks_[rank].End(9000);
    ranks_[rank].AddCall("MPI_Barrier", 9000, 9010,
                         {ranks_[rank].Collective(Collective::kBarrier)});
  }
  ranks_[0].Begin("solve", 9010);
  ranks_[0].End(9500);
  ranks_[0].AddCall("MPI_Send", 9500, 9510, {ranks_[0].Send(1, 8)});
  ranks_[1].AddCall("MPI_Recv", 9020, 9520, {ranks_[1].Received(0, 8)});
  EXPECT_EQ(Report("waits").at(0).Get<std::string>("scope"), "solve");
}

TEST_F(Job, ARankWithOnlyUnmatchedMessagesHasNoWaitRow) {
  MakeRanks(2);
  ranks_[0].AddCall("MPI_Send", 100, 110, {ranks_[0].Send(1, 8)});
  ranks_[1].AddCall("MPI_Send", 100, 110, {ranks_[1].Send(0, 8)});
  EXPECT_THAT(Report("waits-ranks"), ElementsAre());
}

// The three values are the POP (Performance Optimisation and Productivity)
// metrics. Useful time is the time outside MPI:
//   parallel efficiency      = mean useful time / elapsed time
//   load balance             = mean useful time / maximum useful time
//   communication efficiency = maximum useful time / elapsed time
// The two ranks' useful times are 400 and 800 ns of the 1000 ns between
// MPI_Init and MPI_Finalize. Within the scope "tail" they are 100 and 500 of
// 700 ns. Up to the time 5500 they are 400 and 500 of 500 ns.
TEST_F(Job, PopMetricsExcludeInitAndFinalize) {
  MakeRanks(2);
  for (const int rank : {0, 1}) {
    ranks_[rank].AddCall("MPI_Init", 0, 5000);
    ranks_[rank].Begin("tail", 5300);
    ranks_[rank].AddCall("MPI_Barrier", rank == 0 ? 5400 : 5800, 6000);
    ranks_[rank].End(6000);
    ranks_[rank].AddCall("MPI_Finalize", 6000, 9000);
  }
  const auto values = [this](const analysis::Filter& filter) {
    std::vector<double> all;
    for (const Row& row : Report("efficiency", filter)) {
      all.push_back(row.Get<double>("value"));
    }
    return all;
  };
  using testing::DoubleEq;
  EXPECT_THAT(values({}),
              ElementsAre(DoubleEq(0.6), DoubleEq(0.75), DoubleEq(0.8)));
  EXPECT_THAT(values({.scope = "tail"}),
              ElementsAre(DoubleEq(3. / 7), DoubleEq(0.6), DoubleEq(5. / 7)));
  EXPECT_THAT(values({.to_ns = 5500}),
              ElementsAre(DoubleEq(0.9), DoubleEq(0.9), DoubleEq(1)));
}

// A job of four ranks whose clocks the tests skew. In each round every rank
// receives a message with a latency of 5 to 50 us, and rank 2 is 1 ms late for
// an all-reduce.
class SkewedJob : public Job {
 protected:
  static constexpr int64_t kRounds = 2000;

  // Adds kRounds rounds, one per second, and calls `before_round` before each.
  void Run(const std::function<void(int64_t round)>& before_round) {
    std::mt19937 random(1);
    const auto latency = [&] {
      return static_cast<int64_t>(5 * kUs + random() % (45 * kUs));
    };
    for (int64_t round = 0; round < kRounds; ++round) {
      before_round(round);
      const int64_t start_ns = round * 1000 * kMs;
      for (uint32_t rank = 0; rank < 4; ++rank) {
        SyntheticRank& trace = ranks_[rank];
        trace.AddCall(
            "MPI_Sendrecv", start_ns, start_ns + latency(),
            {trace.Send((rank + 1) % 4, 8), trace.Received((rank + 3) % 4, 8)});
        trace.AddCall("MPI_Allreduce", start_ns + (rank == 2 ? 2 : 1) * kMs,
                      start_ns + 2 * kMs + latency(),
                      {trace.Collective(Collective::kAllReduce)});
      }
    }
  }

  // Expects the error bound between any two aligned clocks to be at most
  // `max_bound_ns`. Also expects the report "waits" to show the waiting time
  // that the job would have without clock skew.
  void ExpectTheTrueWaits(int64_t max_bound_ns) {
    const std::vector<Row> clocks = Report("clocks");
    const int64_t bound_ns = clocks.at(0)["job_bound_ns"];
    EXPECT_LE(bound_ns, max_bound_ns);
    for (const Row& clock : clocks) {
      EXPECT_GE(clock["min_latency_ns"], -bound_ns);
    }
    const Row top = Report("waits").at(0);
    EXPECT_EQ(top["rank"], 2);
    // In each round three ranks wait 1 ms. Each wait may be 20 us off.
    EXPECT_NEAR(top["wait_ns"], 3 * kRounds * kMs, 3 * kRounds * 20 * kUs);
  }
};

TEST_F(SkewedJob, ClockOffsetsAndDriftAreEstimated) {
  MakeRanks(4, /*on_one_host=*/false);
  const int64_t offsets_ns[] = {0, 50 * kMs, -50 * kMs, 3'600'000 * kMs};
  const double ppms[] = {0, 50, -50, 400};
  for (size_t rank = 0; rank < 4; ++rank) {
    ranks_[rank].SetClockSkew(offsets_ns[rank], ppms[rank]);
  }
  Run([](int64_t /*round*/) {});
  const std::vector<Row> clocks = Report("clocks");
  for (size_t rank = 1; rank < 4; ++rank) {
    EXPECT_NEAR(clocks[rank]["offset_ns"], offsets_ns[rank],
                std::min(clocks[rank]["bound_ns"], 20 * kUs));
    EXPECT_NEAR(clocks[rank].Get<double>("drift_ppm"), ppms[rank], 0.2);
  }
  ExpectTheTrueWaits(2200 * kUs);
}

TEST_F(SkewedJob, AClockStepAndAChangeOfDriftAreTracked) {
  MakeRanks(4, /*on_one_host=*/false);
  Run([this](int64_t round) {
    if (round == 500) ranks_[1].SetClockSkew(50 * kMs, 0);
    // At 1000 s, 20 ppm amounts to 20 ms, so this clock changes its rate
    // without a jump.
    if (round == 1000) ranks_[3].SetClockSkew(-20 * kMs, 20);
  });
  EXPECT_NEAR(Report("clocks").at(1)["max_step_ns"], 50 * kMs, 2 * kMs);
  ExpectTheTrueWaits(2200 * kUs);
}

TEST_F(Job, AClockWithOnlyOneWayMessagesIsReportedAsUnmeasured) {
  MakeRanks(2, /*on_one_host=*/false);
  ranks_[1].SetClockSkew(-50 * kMs, 0);
  ranks_[0].AddCall("MPI_Send", 100, 110, {ranks_[0].Send(1, 8)});
  ranks_[1].AddCall("MPI_Recv", 50, 150, {ranks_[1].Received(0, 8)});
  const Row clock = Report("clocks").at(1);
  EXPECT_FALSE(clock.Get<bool>("measured"));
  EXPECT_TRUE(clock.IsMissing("bound_ns"));
  EXPECT_GE(clock["min_latency_ns"], 0);
  EXPECT_THAT(Warnings(".", "waits"),
              HasSubstr("the clock of rank 1 could not be measured"));
}

TEST_F(Job, TracesOfTwoRunsAreNotMatchedWithEachOther) {
  MakeCollective(Collective::kBarrier, {100, 700});
  Report("waits");
  std::filesystem::create_directory("other");
  SyntheticRank again(1, 2, "elsewhere");
  again.AddCall("MPI_Barrier", 900, 1000,
                {again.Collective(Collective::kBarrier)});
  std::move(again).Save("other");
  std::filesystem::rename("other/2.gpuprof", "again.gpuprof");
  EXPECT_THAT(Waits(), ElementsAre());
  EXPECT_THAT(Warnings(".", "waits"), HasSubstr("two processes have rank 1"));
}

// The report "matrix" has a row for each pair of ranks, and leaves out
// all-to-alls that need more pairs than 512 ranks have. "matrix-nodes" has a
// row for each pair of nodes. Here each of 600 ranks sends 8 bytes to each
// other rank, all on one node.
TEST_F(Job, ALargeAllToAllAppearsOnlyInTheNodeMatrix) {
  MakeCollective(Collective::kAllToAll, std::vector<int64_t>(600));
  EXPECT_THAT(Report("matrix"), ElementsAre());
  EXPECT_EQ(Report("matrix-nodes").at(0)["bytes"], 600 * 599 * 8);
  EXPECT_THAT(Warnings(".", "matrix"),
              HasSubstr("all-to-all collectives are left out"));
}

// `gpuprof diff --fail-above` takes each scope's waiting time from the internal
// report kWaitingTimes. The MPI_Test calls last from 1200 to 1900.
TEST_F(Job, PollingCountsAsWaitingInADiff) {
  SyntheticRank rank(0, 1, "node");
  rank.Begin("halo", 1000);
  rank.AddPolls(50, 1200, 1900);
  rank.End(2000);
  std::move(rank).Save(".");
  const analysis::Table table =
      analysis::ComputeStats({.job = {.paths = {"."}},
                              .reports = {"overview"},
                              .unlisted = {&analysis::kWaitingTimes}})
          .value()
          .tables.back();
  std::map<std::string, analysis::WideInt> waiting_ns;
  for (const analysis::Row& row : table.rows) {
    waiting_ns[table.TextIn(row, "name")] =
        table.IntegerIn(row, "waiting_ns").value();
  }
  EXPECT_TRUE(waiting_ns ==
              (decltype(waiting_ns){{"halo", 700}, {"MPI_Test", 700}}));
}

}  // namespace
}  // namespace gpuprof::test
