// Tests NVTX ranges in a program that also links gpuprof. Each NVTX domain has
// its own push/pop stack, which need not nest with other domains or with
// gpuprof's scopes. The tests count and time their own calls for comparison.
//
// A window is one period of recording, from start() to stop().
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

// Pushes and pops on four independent stacks, and keeps the expected totals.
// Stack 0 is gpuprof's scopes, 1 the default NVTX domain, and 2 and 3 are named
// domains.
class RandomStacks {
 public:
  static constexpr size_t kStacks = 4;
  // Bounds on the total time of one name, from clock reads just inside and just
  // outside the calls.
  struct Totals {
    int64_t count = 0;
    int64_t min_ns = 0;
    int64_t max_ns = 0;
  };

  void Begin(size_t stack) {
    Open open = {
        absl::StrCat("stack ", stack, " depth ", stacks_[stack].size()),
        NowNs()};
    if (stack == 0) {
      open.scope =
          gpuprof_scope_begin_dynamic(open.name.data(), open.name.size());
    } else {
      nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                     .size = sizeof(event),
                                     .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                     .message = {open.name.c_str()}};
      EXPECT_EQ(nvtxDomainRangePushEx(domains_[stack], &event),
                stacks_[stack].size());
    }
    open.begun_ns = NowNs();
    stacks_[stack].push_back(open);
  }

  void End(size_t stack) {
    const Open open = stacks_[stack].back();
    stacks_[stack].pop_back();
    Totals& own = totals[open.name];
    own.min_ns += NowNs() - open.begun_ns;
    if (stack == 0) {
      gpuprof_scope_end(open.scope);
    } else {
      EXPECT_EQ(nvtxDomainRangePop(domains_[stack]), stacks_[stack].size());
    }
    own.max_ns += NowNs() - open.before_ns;
    ++own.count;
  }

  [[nodiscard]] size_t depth(size_t stack) const {
    return stacks_[stack].size();
  }

  std::map<std::string, Totals> totals;

 private:
  struct Open {
    std::string name;
    // Clock reads just before and just after the call that began it.
    int64_t before_ns = 0;
    int64_t begun_ns = 0;
    gpuprof_scope scope = 0;
  };

  std::array<std::vector<Open>, kStacks> stacks_;
  std::array<nvtxDomainHandle_t, kStacks> domains_ = {
      nullptr, nullptr, nvtxDomainCreateA("a"), nvtxDomainCreateA("b")};
};

using Nvtx = SdkTest;

TEST_F(Nvtx, StacksThatDoNotNestKeepTheirCountsAndTimes) {
  options_.clock = Clock::kSystem;
  options_.on_full = OnFull::kBlock;
  Start();
  RandomStacks program;
  std::mt19937 random(5);
  for (int i = 0; i < 100'000; ++i) {
    const size_t stack = random() % RandomStacks::kStacks;
    // An empty stack always gets a push, and one of depth 4 always a pop.
    if (random() % 4 >= program.depth(stack)) {
      program.Begin(stack);
    } else {
      program.End(stack);
    }
    // Flush now and then, so that open ranges cross the chunks of the trace.
    if (i % 9973 == 0) flush();
  }
  for (size_t stack = 0; stack < RandomStacks::kStacks; ++stack) {
    while (program.depth(stack) > 0) program.End(stack);
  }
  const auto scopes = StopAndRead();
  EXPECT_EQ(scopes.size(), program.totals.size());
  int64_t all = 0;
  for (const auto& [name, totals] : program.totals) {
    EXPECT_EQ(scopes.at(name)["count"], totals.count) << name;
    EXPECT_EQ(scopes.at(name)["open"], 0) << name;
    EXPECT_GE(scopes.at(name)["total_ns"], totals.min_ns) << name;
    EXPECT_LE(scopes.at(name)["total_ns"], totals.max_ns) << name;
    all += totals.count;
  }
  EXPECT_EQ(Overview(kTrace)["scopes"], all);
}

TEST_F(Nvtx, AScopeThatOutlivesARangeDoesNotParentLaterScopes) {
  Start();
  nvtxRangePushA("range");
  {
    GPUPROF_SCOPE("scope");
    nvtxRangePop();
  }
  { GPUPROF_SCOPE("later"); }
  const auto tree = StopAndRead("tree");
  EXPECT_EQ(tree.at("later")["depth"], 0);
  EXPECT_EQ(tree.at("later")["count"], 1);
}

TEST_F(Nvtx, APopEndsNothingThatWasPushedInAnotherWindow) {
  nvtxRangePushA("before");
  Start();
  {
    GPUPROF_SCOPE("scope");
    EXPECT_EQ(nvtxRangePop(), 0);
    nvtxRangePushA("cut");
  }
  stop();
  Start();
  nvtxRangePushA("whole");
  nvtxRangePop();
  nvtxRangePop();
  const auto scopes = StopAndRead();
  EXPECT_FALSE(scopes.contains("before"));
  EXPECT_EQ(scopes.at("scope")["count"], 1);
  EXPECT_EQ(scopes.at("cut")["open"], 1);
  EXPECT_EQ(scopes.at("whole")["count"], 1);
}

TEST_F(Nvtx, PushesWithoutPopsAreBoundedAndCounted) {
  Start();
  for (int i = 0; i < 10'000; ++i) nvtxRangePushA("leak");
  const auto scopes = StopAndRead();
  // 4096 is kMaxPushed, the limit in lib/record/recorder/pushed_scopes.cc.
  EXPECT_LE(scopes.at("leak")["open"], 4096);
  EXPECT_EQ(scopes.at("leak")["open"] + Overview(kTrace)["dropped_scopes"],
            10'000);
}

TEST_F(Nvtx, TheTraceOptionCanExcludeNvtx) {
  // The option lists what to record besides gpuprof's own scopes.
  options_.trace = "cuda";
  Start();
  nvtxRangePushA("range");
  RecordScopes(1);
  nvtxRangePop();
  EXPECT_EQ(StopAndRead().size(), 1);
}

TEST_F(Nvtx, ASlowRangeTriggersASnapshot) {
  options_.ring = 1 << 20;
  options_.snapshot_on = "request>1ms";
  Start();
  nvtxRangePushA("request");
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  nvtxRangePop();
  EXPECT_TRUE(StopAndRead().contains("request"));
}

}  // namespace
}  // namespace gpuprof::test
