// Property tests: seeded random programs record scopes and counters under
// random options. Each thread keeps its own log of what it did and when, and
// the trace is checked against those logs.
//
// A chunk is the unit in which a trace is written, and can be decoded on its
// own.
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

// A gpuprof_site holds a constant name for the C API. The list includes an
// empty name, and two sites with the same name.
gpuprof_site sites[] = {{"a", 0}, {"b", 0}, {"c", 0}, {"", 0}, {"a", 0}};

// Clock reads just before and just after a call into gpuprof.
struct TimeBounds {
  [[nodiscard]] bool Contains(int64_t ns) const {
    return ns >= before - kClockErrorNs && ns <= after + kClockErrorNs;
  }
  int64_t before = 0;
  int64_t after = 0;
};

// One scope or counter sample. Its index in the log is also the value that it
// carries in the trace.
struct LogEntry {
  bool is_scope = false;
  std::string name;
  TimeBounds begin;
  TimeBounds end;
};
using Log = std::vector<LogEntry>;

// Records randomly nested scopes and counter samples on one thread, and logs
// them.
class Program {
 public:
  Program(uint64_t seed, Log& log) : random_(seed), log_(log) {}

  void Run(size_t entries) {
    while (log_.size() < entries) RecordEntry(0, entries);
  }

 private:
  // Records one counter sample, or one scope with random children. Stops adding
  // children once the log has `entries` entries.
  void RecordEntry(int depth, size_t entries) {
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
    while (log_.size() < entries && random_() % 5 < 3) {
      RecordEntry(depth + 1, entries);
    }
    log_[number].end.before = NowNs();
    gpuprof_scope_end(scope);
    log_[number].end.after = NowNs();
  }

  Random random_;
  Log& log_;
};

// Checks that every event in the trace is in its thread's log, and appears
// once, in order and at the logged time. A thread's name is the index of its
// log.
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
    int64_t latest = -1;  // The log index of the last event.
    std::vector<const LogEntry*> open;
  };

  // kGap marks missing events, and kScopeLost closes a scope whose end is
  // missing. Such a scope is not counted. Begins and samples find their log
  // entry through their value.
  void Check(Thread& thread, const reader::ThreadEvent& event) {
    if (event.kind == Kind::kGap) return;
    if (!event.begins_scope() && event.kind != Kind::kCounter) {
      if (event.kind != Kind::kScopeLost) {
        ASSERT_EQ(event.kind, Kind::kScopeEnd);
        EXPECT_TRUE(thread.open.back()->end.Contains(event.time_ns));
        ++scopes;
      }
      thread.open.pop_back();
      return;
    }
    const int64_t number = event.kind == Kind::kScopeBeginInteger
                               ? event.integer
                               : static_cast<int64_t>(event.real);
    const LogEntry& entry = thread.log->at(number);
    EXPECT_GT(number, std::exchange(thread.latest, number));
    EXPECT_EQ(event.begins_scope(), entry.is_scope);
    EXPECT_EQ(names_[event.name], entry.name);
    EXPECT_TRUE(entry.begin.Contains(event.time_ns));
    if (entry.is_scope) {
      thread.open.push_back(&entry);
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
  // Records one to four threads with `entries` log entries each. If the trace
  // is in a ring buffer, also saves it to a file.
  void Run(Random& random, size_t entries) {
    std::filesystem::remove_all("out");
    logs_.assign(1 + random() % 4, {});
    Start();
    {
      std::vector<std::jthread> threads;
      threads.reserve(logs_.size());
      for (size_t i = 0; i < logs_.size(); ++i) {
        threads.emplace_back([this, i, entries, seed = random()] {
          set_thread_name(std::to_string(i));
          Program(seed, logs_[i]).Run(entries);
        });
      }
    }
    stop();
    if (options_.ring != 0) snapshot("");
  }

  // Returns the number of scopes in the logs if `scopes` is true, and of
  // counter samples if it is false.
  [[nodiscard]] int64_t Emitted(bool scopes) const {
    int64_t count = 0;
    for (const Log& log : logs_) {
      count += absl::c_count_if(log, [scopes](const LogEntry& entry) {
        return entry.is_scope == scopes;
      });
    }
    return count;
  }

  // What a trace contains.
  struct Kept {
    int64_t scopes;
    int64_t samples;
    reader::ProcessSummary summary;
  };
  // Checks the trace at `path` against logs_, and returns what it contains.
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
  for (int64_t seed = 0; seed < WorkSize(60, 2000) && !HasFailure(); ++seed) {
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
    // Events that the ring buffer has overwritten are not counted as dropped,
    // so the sums below would not hold.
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

  for (int64_t round = 0; round < WorkSize(100, 5000) && !HasFailure();
       ++round) {
    // The first and last chunks stay intact, so that every damaged chunk leaves
    // a gap in the sequence. `without` omits the chunks that `damaged`
    // corrupts.
    std::string damaged = chunks.front();
    std::string without = chunks.front();
    uint64_t corrupted = 0;
    for (size_t i = 1; i < chunks.size(); ++i) {
      std::string chunk = chunks[i];
      if (i + 1 == chunks.size() || random() % 3 != 0) {
        without += chunk;
      } else {
        // Cut the chunk off at `at`, or change eight bytes there. No byte of
        // `noise` is zero, so each of them does change.
        const size_t at = random() % (chunk.size() - 8);
        const uint64_t noise = random() | 0x0101010101010101;
        if (random() % 2 == 0) chunk.resize(at);
        for (size_t byte = at; byte < std::min(at + 8, chunk.size()); ++byte) {
          chunk[byte] = static_cast<char>(chunk[byte] ^ noise >> byte % 8 * 8);
        }
        ++corrupted;
      }
      damaged += chunk;
    }
    WriteFile("damaged.gpuprof", damaged);
    WriteFile("without.gpuprof", without);
    const Kept got = Check("damaged.gpuprof");
    const Kept expected = Check("without.gpuprof");
    EXPECT_EQ(got.summary.missing_chunks, corrupted) << round;
    EXPECT_EQ(got.scopes, expected.scopes) << round;
    EXPECT_EQ(got.samples, expected.samples) << round;
  }
}

}  // namespace
}  // namespace gpuprof::test
