// Tests three analyses on synthetic MPI jobs: root causes of waiting, the
// critical path, and the replay with which `gpuprof whatif` predicts a run
// time. The tests choose every timestamp, so each expected value follows from
// the numbers in the test. Times in the tests are in milliseconds.
#include <gmock/gmock.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/advice/advice.h"
#include "analysis/graph/whatif.h"
#include "analysis/util/spill_vector.h"
#include "support/read_back.h"
#include "support/synthetic_job.h"

namespace gpuprof::test {
namespace {

// Builds the traces of a job by simulating it. Each rank has a current time,
// which advances as the rank works or waits. A transfer takes 1 ms.
class Graph : public FolderTest {
 protected:
  static constexpr int64_t kNsPerMs = 1'000'000;
  // The columns rule, rank, scope and saving_ns of a finding, the last in ms.
  using Verdict = std::tuple<std::string, std::optional<int>, std::string, int>;

  void Start(uint32_t size) {
    for (uint32_t rank = 0; rank < size; ++rank) {
      ranks_.emplace_back(rank, size, "node");
    }
    now_ns_.assign(size, 0);
  }
  void Step() {
    for (size_t i = 0; i < ranks_.size(); ++i) ranks_[i].Step(now_ns_[i]);
  }
  void Work(uint32_t rank, const std::string& scope, int64_t ms) {
    ranks_[rank].Begin(scope, now_ns_[rank]);
    ranks_[rank].End(now_ns_[rank] += ms * kNsPerMs);
  }
  void AllWork(const std::string& scope, const std::vector<int64_t>& ms) {
    for (size_t i = 0; i < ms.size(); ++i) Work(i, scope, ms[i]);
  }
  void Call(uint32_t rank, const char* name, int64_t end_ns,
            const format::CommEvent& event) {
    ranks_[rank].AddCall(name, std::exchange(now_ns_[rank], end_ns), end_ns,
                         {event});
  }
  // The send is buffered, and so takes no time.
  void Message(uint32_t from, uint32_t to) {
    Call(from, "MPI_Send", now_ns_[from], ranks_[from].Send(to, 8));
    Call(to, "MPI_Recv", std::max(now_ns_[from], now_ns_[to]) + kNsPerMs,
         ranks_[to].Received(from, 8));
  }
  void AllReduce(int64_t transfer_ms = 1) {
    const int64_t end_ns =
        *absl::c_max_element(now_ns_) + transfer_ms * kNsPerMs;
    for (size_t i = 0; i < ranks_.size(); ++i) {
      Call(i, "MPI_Allreduce", end_ns,
           ranks_[i].Collective(format::Collective::kAllReduce));
    }
  }

  void Save() {
    for (SyntheticRank& rank : std::exchange(ranks_, {})) {
      std::move(rank).Save(".");
    }
  }
  std::vector<Row> Report(const std::string& name) {
    Save();
    return ReportRows(".", name);
  }
  // Returns the first finding, and stores its message.
  Verdict FirstFinding() {
    Save();
    const analysis::Table table =
        analysis::ComputeAdvice({.paths = {"."}}, {}).value().findings;
    if (table.rows.empty()) return {};
    const analysis::Row& row = table.rows.front();
    message_ = table.TextIn(row, "message");
    const auto rank = table.IntegerIn(row, "rank");
    return {table.TextIn(row, "rule"),
            rank ? std::optional(static_cast<int>(*rank)) : std::nullopt,
            table.TextIn(row, "scope"),
            static_cast<int>(
                (table.IntegerIn(row, "saving_ns").value() + kNsPerMs / 2) /
                kNsPerMs)};
  }
  double PredictedMs(const analysis::WhatIfChanges& changes,
                     const analysis::Filter& filter = {}) {
    Save();
    const analysis::Table table =
        analysis::ComputeWhatIf({.paths = {"."}}, filter, changes)
            .value()
            .tables.front();
    return static_cast<double>(table.SumOf("predicted_ns")) / kNsPerMs;
  }
  // Parses a value of `gpuprof whatif --scale`. "physics@3=0.5" halves the time
  // of the scope "physics" on rank 3.
  static analysis::WhatIfChanges Scale(const std::string& text) {
    return {.scales = {analysis::WhatIfChanges::Scale::Parse(text).value()}};
  }

  // Ten steps of 34 ms. Rank 3 is slow, and rank 2, which waits for it, is the
  // last to arrive at the all-reduce.
  void MakeChain() {
    Start(4);
    for (int step = 0; step < 10; ++step) {
      Step();
      AllWork("physics", {10, 10, 10, 30});
      Message(3, 2);
      AllWork("boundary", {2, 2, 2, 2});
      AllReduce();
    }
  }

  std::vector<SyntheticRank> ranks_;
  std::vector<int64_t> now_ns_;
  std::string message_;
};

TEST_F(Graph, AWaitIsChargedThroughAChainToItsRoot) {
  MakeChain();
  EXPECT_EQ(FirstFinding(), Verdict("load-imbalance", 3, "physics", 200));
  // In each step, ranks 0 and 1 each wait 21 ms for rank 2. Of those 21 ms,
  // rank 2 spent 20 waiting for rank 3, and 1 receiving the message.
  const Row top = Report("waits").at(0);
  EXPECT_EQ(top["rank"], 3);
  EXPECT_EQ(top.Get<std::string>("scope"), "physics");
  EXPECT_NEAR(top["indirect_ns"], 400 * kNsPerMs, 100);
  int64_t total_ns = 0;
  for (const Row& row : Report("waits")) total_ns += row["wait_ns"];
  EXPECT_EQ(total_ns, kNsPerMs * 10 * (21 + 21 + 20 + 1));
}

TEST_F(Graph, TheCriticalPathCrossesRanks) {
  MakeChain();
  std::map<std::string, int64_t> ms;
  for (const Row& row : Report("critical-path")) {
    const auto name = row.Get<std::string>("name");
    // All ranks leave the last all-reduce together, so any may end the path.
    ms[name == "MPI_Allreduce" ? name : absl::StrCat(name, "@", row["rank"])] +=
        row["total_ns"] / kNsPerMs;
  }
  EXPECT_EQ(ms, (decltype(ms){{"physics@3", 300},
                              {"MPI_Recv@2", 10},
                              {"boundary@2", 20},
                              {"MPI_Allreduce", 10}}));
}

TEST_F(Graph, AReplayFollowsThePathThatIsCriticalAfterTheChange) {
  MakeChain();
  EXPECT_EQ(PredictedMs({}), 340);
  EXPECT_EQ(PredictedMs(Scale("physics@3=0.5")), 190);
  EXPECT_EQ(PredictedMs(Scale("physics@3=0")), 140);
  EXPECT_EQ(PredictedMs(Scale("physics@0=2")), 340);
  EXPECT_EQ(PredictedMs(Scale("physics@0-1=4")), 430);
  EXPECT_EQ(PredictedMs({.balanced = {"physics"}}), 190);
  EXPECT_EQ(PredictedMs({.has_ideal_network = true}), 320);
  EXPECT_EQ(PredictedMs(Scale("physics@3=0.5"), {.from_ns = 170 * kNsPerMs}),
            95);
}

TEST_F(Graph, ALongScopeThatIsBalancedIsNotBlamed) {
  Start(2);
  for (int step = 0; step < 10; ++step) {
    AllWork("chemistry", {5, 15});
    AllWork("interior", {40, 40});
    AllReduce();
  }
  EXPECT_EQ(FirstFinding(), Verdict("load-imbalance", 1, "chemistry", 100));
  EXPECT_THAT(message_, testing::HasSubstr("always slow"));
}

TEST_F(Graph, ARankThatIsSlowNowAndThenIsNamedWithItsSteps) {
  Start(3);
  for (int step = 0; step < 30; ++step) {
    Step();
    AllWork("load", {20, step % 8 == 7 ? 320 : 20, 20});
    AllReduce();
  }
  EXPECT_EQ(FirstFinding(), Verdict("load-imbalance", 1, "load", 900));
  EXPECT_THAT(message_,
              testing::StartsWith(
                  "Steps 7, 15 and 23: rank 1 was 300 ms late, in load."));
  EXPECT_NEAR(PredictedMs({.balanced = {"load"}}), 30 * 21 + 300, 0.001);
}

TEST_F(Graph, NobodyIsNamedIfTheSlowRankChanges) {
  Start(4);
  for (int step = 0; step < 20; ++step) {
    Step();
    for (int rank = 0; rank < 4; ++rank) {
      Work(rank, "solve", rank == step % 4 ? 30 : 10);
    }
    AllReduce();
  }
  EXPECT_EQ(FirstFinding(),
            Verdict("load-imbalance", std::nullopt, "solve", 300));
}

TEST_F(Graph, TwoEquallySlowRanksAreBothNamed) {
  Start(5);
  for (int step = 0; step < 10; ++step) {
    AllWork("solve", {10, 30, 10, 30, 10});
    AllReduce();
  }
  EXPECT_EQ(FirstFinding(), Verdict("load-imbalance", 1, "solve", 200));
  EXPECT_THAT(message_, testing::HasSubstr("The same holds for rank 3."));
}

// Ranks 0 and 1 complete the nonblocking collective on their own. Rank 2 needs
// rank 3 to be in MPI_Wait, and is then the last to reach the all-reduce.
TEST_F(Graph, AWaitForAMemberThatMustForwardDataIsChargedToIt) {
  Start(4);
  for (int step = 0; step < 10; ++step) {
    Step();
    for (uint32_t rank = 0; rank < 4; ++rank) {
      format::CommEvent posted =
          ranks_[rank].Collective(format::Collective::kAllReduce);
      posted.request = 1;
      Call(rank, "MPI_Iallreduce", now_ns_[rank], posted);
    }
    AllWork("interior", {10, 10, 10, 50});
    const std::vector<int64_t> ends_ns = {
        now_ns_[0] + kNsPerMs, now_ns_[1] + kNsPerMs, now_ns_[3] + 2 * kNsPerMs,
        now_ns_[3] + kNsPerMs};
    for (uint32_t rank = 0; rank < 4; ++rank) {
      Call(rank, "MPI_Wait", ends_ns[rank],
           {.kind = format::CommEvent::Kind::kCompleted, .request = 1});
    }
    AllReduce();
  }
  EXPECT_EQ(FirstFinding(), Verdict("load-imbalance", 3, "interior", 400));
}

TEST_F(Graph, WorkThatOnlyOneRankHasCanBeSpread) {
  Start(4);
  for (int step = 0; step < 10; ++step) {
    Step();
    Work(0, "output", 20);
    AllWork("solve", {10, 10, 10, 10});
    AllReduce();
  }
  EXPECT_EQ(FirstFinding(), Verdict("load-imbalance", 0, "output", 200));
  EXPECT_EQ(PredictedMs({.balanced = {"output"}}), 160);
}

// The stages have different names, so each rank has a scope that its peers
// lack.
TEST_F(Graph, ABalancedPipelineHasNoCulprit) {
  Start(3);
  for (int step = 0; step < 10; ++step) {
    for (uint32_t rank = 0; rank < 3; ++rank) {
      if (rank > 0) Message(rank - 1, rank);
      Work(rank, absl::StrCat("stage ", rank), 10);
    }
    AllReduce();
  }
  const auto [rule, rank, scope, saving_ms] = FirstFinding();
  EXPECT_EQ(rule, "late-sender");
  EXPECT_EQ(rank, std::nullopt);
  // A step has 10 ms of work per rank, and takes 33 ms, or 30 on an ideal
  // network.
  std::map<std::string, double> values;
  for (const Row& row : Report("efficiency")) {
    values[row.Get<std::string>("metric")] = row.Get<double>("value");
  }
  EXPECT_DOUBLE_EQ(values["serialization"], 10. / 30);
  EXPECT_DOUBLE_EQ(values["transfer"], 30. / 33);
}

TEST_F(Graph, ASlowNetworkIsNotImbalance) {
  Start(3);
  for (int step = 0; step < 10; ++step) {
    AllWork("solve", {10, 11, 10});
    AllReduce(/*transfer_ms=*/20);
  }
  EXPECT_EQ(FirstFinding(), Verdict("mpi-bound", std::nullopt, "", 200));
}

// Rank 2 gets the broadcast from rank 1, not from the root (rank 0).
TEST_F(Graph, AWaitForARankThatForwardsABroadcastIsChargedToIt) {
  Start(3);
  AllWork("solve", {10, 50, 10});
  for (const uint32_t rank : {0, 1, 2}) {
    Call(rank, "MPI_Bcast", (rank == 0 ? 11 : 51) * kNsPerMs,
         ranks_[rank].Collective(format::Collective::kBroadcast, 8, 0));
  }
  const Row top = Report("waits").at(0);
  EXPECT_EQ(top["rank"], 1);
  EXPECT_EQ(top["wait_ns"], 40 * kNsPerMs);
  EXPECT_EQ(PredictedMs(Scale("solve@1=0.2")), 11);
}

// The receive is posted at once, but the message moves only when rank 1 waits.
TEST_F(Graph, AMessageThatNeedsItsReceiverInMpiIsNotASlowTransfer) {
  Start(2);
  Call(1, "MPI_Irecv", 1,
       {.kind = format::CommEvent::Kind::kReceivePosted, .request = 1});
  AllWork("solve", {10, 50});
  Call(0, "MPI_Send", 51 * kNsPerMs, ranks_[0].Send(1, 1 << 20));
  Call(1, "MPI_Wait", 51 * kNsPerMs, ranks_[1].Received(0, 1 << 20, 1));
  const Row top = Report("waits").at(0);
  EXPECT_EQ(top.Get<std::string>("kind"), "late-receiver");
  EXPECT_EQ(top.Get<std::string>("scope"), "solve");
  EXPECT_NEAR(top["wait_ns"], 40 * kNsPerMs, 1);
}

// 32 MB, which is more than SpillVector keeps in memory.
TEST(SpillVector, ReadsBackInAnyOrderFromMemoryAndFromTheFile) {
  constexpr uint64_t kCount = 4'000'003;
  analysis::SpillVector<uint64_t> vector;
  for (uint64_t i = 0; i < kCount; ++i) vector.Add(i * i);
  vector.Seal();
  analysis::SpillVector<uint64_t>::Reader reader(vector);
  for (uint64_t i = 0; i < kCount; i += 997) {
    ASSERT_EQ(reader[i], i * i);
    const uint64_t back = kCount - 1 - i;
    ASSERT_EQ(reader[back], back * back);
  }
  EXPECT_TRUE(vector.status().ok());
}

}  // namespace
}  // namespace gpuprof::test
