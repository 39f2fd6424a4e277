// Random programs, checked against a log that each keeps of what it did.
#include <filesystem>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/format/frame.h"
#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

using Kind = reader::ThreadEvent::Kind;
using Random = std::mt19937_64;

gpuprof_site sites[] = {{"a", 0}, {"b", 0}, {"c", 0}, {"", 0}, {"a", 0}};

struct Bracket {
  [[nodiscard]] bool Holds(int64_t ns) const {
    return ns >= before - kClockErrorNs && ns <= after + kClockErrorNs;
  }
  int64_t before = 0;
  int64_t after = 0;
};

// One scope or counter sample. Its place in the log is its number in the trace.
struct Deed {
  bool is_scope = false;
  std::string name;
  Bracket begin;
  Bracket end;
};
using Log = std::vector<Deed>;

class Program {
 public:
  Program(uint64_t seed, Log& log) : random_(seed), log_(log) {}

  void Run(size_t deeds) {
    while (log_.size() < deeds) Act(0, deeds);
  }

 private:
  void Act(int depth, size_t deeds) {
    const size_t number = log_.size();
    gpuprof_site& site = sites[random_() % std::size(sites)];
    const bool is_scope = depth < 40 && random_() % 4 != 0;
    log_.push_back({is_scope, site.name, {NowNs()}});
    gpuprof_scope scope = 0;
    if (!is_scope) {
      gpuprof_counter(&site, static_cast<double>(number));
    } else if (random_() % 2 == 0) {
      scope = gpuprof_scope_begin_int(&site, static_cast<int64_t>(number));
    } else {
      scope = gpuprof_scope_begin_real(&site, static_cast<double>(number));
    }
    log_[number].begin.after = NowNs();
    if (!is_scope) return;

    if (random_() % 20'000 == 0) flush();
    if (random_() % 5000 == 0) usleep(random_() % 500);
    while (log_.size() < deeds && random_() % 5 < 3) Act(depth + 1, deeds);
    log_[number].end.before = NowNs();
    gpuprof_scope_end(scope);
    log_[number].end.after = NowNs();
  }

  Random random_;
  Log& log_;
};

// Whatever is in the trace must be in the log: once, in order, and on time.
class Checker final : public reader::Visitor {
 public:
  Checker(const std::vector<Log>& logs, const reader::NameTable& names)
      : logs_(logs), names_(names) {}

  void OnThreadName(uint32_t tid, absl::string_view name) override {
    threads_[tid].log = &logs_.at(std::stoi(std::string(name)));
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    for (const reader::ThreadEvent& event : events) {
      if (!testing::Test::HasFailure()) Check(threads_.at(tid), event);
    }
  }

  int64_t scopes = 0;
  int64_t samples = 0;

 private:
  struct Thread {
    const Log* log = nullptr;
    int64_t latest = -1;
    std::vector<const Deed*> open;
  };

  void Check(Thread& thread, const reader::ThreadEvent& event) {
    if (event.kind == Kind::kGap) return;
    if (!event.begins_scope() && event.kind != Kind::kCounter) {
      if (event.kind != Kind::kScopeLost) {
        ASSERT_EQ(event.kind, Kind::kScopeEnd);
        EXPECT_TRUE(thread.open.back()->end.Holds(event.time_ns));
        ++scopes;
      }
      thread.open.pop_back();
      return;
    }
    const int64_t number = event.kind == Kind::kScopeBeginInteger
                               ? event.integer
                               : static_cast<int64_t>(event.real);
    const Deed& deed = thread.log->at(number);
    EXPECT_GT(number, std::exchange(thread.latest, number));
    EXPECT_EQ(event.begins_scope(), deed.is_scope);
    EXPECT_EQ(names_[event.name], deed.name);
    EXPECT_TRUE(deed.begin.Holds(event.time_ns));
    if (deed.is_scope) {
      thread.open.push_back(&deed);
    } else {
      ++samples;
    }
  }

  const std::vector<Log>& logs_;
  const reader::NameTable& names_;
  std::map<uint32_t, Thread> threads_;
};

class RandomPrograms : public SdkTest {
 protected:
  void Run(Random& random, size_t deeds) {
    std::filesystem::remove_all("out");
    logs_.assign(1 + random() % 4, {});
    Start();
    {
      std::vector<std::jthread> threads;
      threads.reserve(logs_.size());
      for (size_t i = 0; i < logs_.size(); ++i) {
        threads.emplace_back([this, i, deeds, seed = random()] {
          set_thread_name(std::to_string(i));
          Program(seed, logs_[i]).Run(deeds);
        });
      }
    }
    stop();
    if (options_.ring != 0) snapshot("");
  }

  [[nodiscard]] int64_t Emitted(bool scopes) const {
    int64_t count = 0;
    for (const Log& log : logs_) {
      count += absl::c_count_if(
          log, [scopes](const Deed& deed) { return deed.is_scope == scopes; });
    }
    return count;
  }

  struct Kept {
    int64_t scopes;
    int64_t samples;
    reader::ProcessSummary summary;
  };
  Kept Check(const std::string& path) {
    reader::NameTable names;
    Checker checker(logs_, names);
    const reader::JobSummary job =
        reader::ReadJob({.paths = {path}}, names,
                        reader::VisitorList({&checker}))
            .value();
    return {checker.scopes, checker.samples, job.processes.at(0)};
  }

  std::vector<Log> logs_;
};

TEST_F(RandomPrograms, AreRecordedAsTheyRanOrCountedAsDropped) {
  for (int64_t seed = 0; seed < Sized(60, 2000) && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Random random(seed);
    const auto maybe = [&] { return random() % 2 == 0; };
    options_.output = absl::StrCat("out/", seed, "/");
    options_.buffer = maybe() ? 64 << 10 : 64 * kMiB;
    options_.on_full = maybe() ? OnFull::kDrop : OnFull::kBlock;
    options_.clock = maybe() ? Clock::kAuto : Clock::kSystem;
    options_.flush_interval = std::chrono::milliseconds(maybe() ? 1 : 1000);
    options_.ring = seed % 3 == 1 ? 64 << 10 : 0;
    options_.rotate = seed % 3 == 2 ? 64 << 10 : 0;
    Run(random, 1 + random() % 60'000);

    const auto [scopes, samples, summary] = Check(options_.output);
    EXPECT_TRUE(summary.finished);
    if (options_.ring != 0 && summary.evicted_chunks != 0) continue;
    EXPECT_EQ(summary.evicted_chunks, 0);
    EXPECT_EQ(scopes + summary.losses.scopes, Emitted(true));
    EXPECT_EQ(samples + summary.losses.counters, Emitted(false));
    if (options_.on_full == OnFull::kBlock) {
      EXPECT_EQ(summary.losses, format::Losses());
    }
  }
}

TEST_F(RandomPrograms, LoseOnlyTheChunksThatAreDamaged) {
  options_.on_full = OnFull::kBlock;
  options_.flush_interval = std::chrono::milliseconds(1);
  Random random(7);
  Run(random, 20'000);
  const std::string whole = ReadFile(kTrace);
  std::vector<std::string> chunks;
  for (absl::string_view rest = whole; !rest.empty();) {
    const format::Header header = format::ParseHeader(rest).value();
    chunks.emplace_back(
        rest.substr(0, header.header_bytes + header.compressed_bytes));
    rest.remove_prefix(chunks.back().size());
  }
  ASSERT_GE(chunks.size(), 3);
  ASSERT_EQ(Check(kTrace).scopes, Emitted(true));

  for (int64_t round = 0; round < Sized(100, 5000) && !HasFailure(); ++round) {
    // The first and the last stay whole, so that any other counts as missing.
    std::string damaged = chunks.front();
    std::string without = chunks.front();
    uint64_t spoiled = 0;
    for (size_t i = 1; i < chunks.size(); ++i) {
      std::string chunk = chunks[i];
      if (i + 1 == chunks.size() || random() % 3 != 0) {
        without += chunk;
      } else {
        const size_t at = random() % (chunk.size() - 8);
        const uint64_t noise = random() | 0x0101010101010101;
        if (random() % 2 == 0) chunk.resize(at);
        for (size_t byte = at; byte < std::min(at + 8, chunk.size()); ++byte) {
          chunk[byte] = static_cast<char>(chunk[byte] ^ noise >> byte % 8 * 8);
        }
        ++spoiled;
      }
      damaged += chunk;
    }
    WriteFile("damaged.gpuprof", damaged);
    WriteFile("without.gpuprof", without);
    const Kept got = Check("damaged.gpuprof");
    const Kept expected = Check("without.gpuprof");
    EXPECT_EQ(got.summary.missing_chunks, spoiled) << round;
    EXPECT_EQ(got.scopes, expected.scopes) << round;
    EXPECT_EQ(got.samples, expected.samples) << round;
  }
}

}  // namespace
}  // namespace gpuprof::test
