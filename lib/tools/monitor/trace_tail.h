// Follows the trace of one running process for `gpuprof monitor`. It sums the
// time by scope and by kernel, and keeps what the latest chunk says about the
// process. A chunk is a block of the trace that can be decoded on its own.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_
#define GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "reader/native/chunk_loader.h"
#include "tools/monitor/activity.h"
#include "tools/monitor/machine.h"
#include "tools/monitor/rank_progress.h"
#include "tools/monitor/trace_feed.h"

namespace gpuprof::monitor {

// What all followed traces share.
struct Decoder {
  Names names;
  reader::native::ChunkParser parser;
};

class TraceTail {
 public:
  // If `since_ns` is given, the process is on this host, and what happened
  // before that time is skipped. Only such a tail supports Recent().
  TraceTail(std::string path, Decoder& decoder, std::optional<int64_t> since_ns)
      : feed_(std::move(path)), decoder_(&decoder), since_ns_(since_ns) {}

  // Reads the chunks added since the last call, but of each file only the last
  // `max_bytes`. Returns false if there was none.
  bool Read(uint64_t max_bytes);
  // Continues with another trace of the same process.
  void SwitchTo(std::string path) { feed_ = TraceFeed(std::move(path)); }

  [[nodiscard]] const std::string& path() const { return feed_.path(); }
  // These two are empty until a chunk has been read.
  [[nodiscard]] const format::Process& process() const { return process_; }
  [[nodiscard]] const format::Window& window() const { return window_; }
  [[nodiscard]] int64_t start_unix_ns() const {
    return process_.start_ns + to_unix_ns_;
  }
  // How often the process writes while it is active. Format 1.0 does not say.
  [[nodiscard]] int64_t flush_ns() const {
    return process_.heartbeat_ns != 0 ? process_.heartbeat_ns : 1'000'000'000;
  }

  // The totals since the first Read, and those of about the last ten seconds.
  [[nodiscard]] Activity SinceStart() const { return Describe(total_); }
  [[nodiscard]] Activity Recent() const;
  RankProgress& progress() { return progress_; }
  [[nodiscard]] const RankProgress& progress() const { return progress_; }
  // The GPUs of which the trace has telemetry, by their NVML indices.
  [[nodiscard]] const std::map<uint32_t, Device>& gpus() const { return gpus_; }

 private:
  struct Sums {
    void Add(const Sums& more);

    absl::flat_hash_map<format::NameId, TimeTotal> scopes;
    absl::flat_hash_map<format::NameId, TimeTotal> kernels;
  };

  void OnChunk(const TraceFeed::Chunk& chunk, Sums& sums);
  void SumThread(const reader::native::ThreadSegment& thread, int64_t last_ns,
                 Sums& sums);
  void SumRecords(const reader::native::ChunkRecords& records, Sums& sums);
  [[nodiscard]] Activity Describe(const Sums& sums) const;

  TraceFeed feed_;
  Decoder* decoder_;
  std::optional<int64_t> since_ns_;
  format::Process process_;
  format::Window window_;
  format::Losses losses_;
  int64_t to_unix_ns_ = 0;
  bool has_gap_ = false;  // Chunks were skipped since the latest host chunk.
  int64_t counted_until_ns_ = 0;  // Open scopes have been counted up to here.

  Sums total_;
  // The time of each recent read, and what that read added.
  std::deque<std::pair<int64_t, Sums>> recent_;
  // The time and the value of each counter's latest sample.
  absl::flat_hash_map<format::NameId, std::pair<int64_t, double>> counters_;
  RankProgress progress_;
  std::map<uint32_t, Device> gpus_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_TRACE_TAIL_H_
