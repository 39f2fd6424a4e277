// Sorts each process's slices, on disk if need be, and tells them lane by lane.
// Those that overlap without nesting get further rows.
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_TRACK_WALKER_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_TRACK_WALKER_H_

#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "analysis/util/external_sorter.h"
#include "analysis/timeline/slice.h"

namespace gpuprof::analysis {

// Within a row, its calls come in the order of time, and nest.
class TrackSink {
 public:
  virtual ~TrackSink() = default;

  // `process` lasts until EndProcess returns.
  virtual void BeginProcess(const SlicedProcess& process,
                            const reader::ProcessSummary& summary) = 0;
  // Rows count up from zero in each lane.
  virtual void BeginRow(const Track& lane, size_t row) = 0;
  virtual void Enter(size_t row, const Slice& slice, Exchanges exchanges) = 0;
  virtual void Leave(size_t /*row*/, const Slice& /*slice*/,
                     Exchanges /*exchanges*/) {}
  // In row zero.
  virtual void AddInstant(const Slice& slice) = 0;
  virtual void EndLane() {}
  virtual void EndProcess() {}
};

class TrackWalker final : public SliceSink {
 public:
  explicit TrackWalker(TrackSink& sink) : sink_(sink) {}

  // After a failure, slices are missing.
  [[nodiscard]] const absl::Status& status() const { return status_; }

  void BeginProcess(const SlicedProcess& process) override {
    process_ = &process;
  }
  void Add(const Slice& slice, Exchanges exchanges) override;
  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  // A slice's exchanges follow it.
  struct Record {
    bool operator<(const Record& other) const;

    Slice slice;
    uint32_t part = 0;
    format::CommEvent exchange;
  };
  struct Whole {
    Slice slice;
    std::vector<format::CommEvent> exchanges;
  };
  using FreeFrom = std::pair<int64_t, size_t>;

  void Walk(Whole whole);
  size_t RowFor(const Slice& slice);
  size_t NewRow(const Track& lane);
  void LeaveUntil(size_t row, int64_t time_ns);
  void EndLane();

  TrackSink& sink_;
  const SlicedProcess* process_ = nullptr;
  ExternalSorter<Record> records_;
  absl::Status status_;

  // Of this lane.
  Track lane_;
  std::vector<std::vector<Whole>> rows_;  // What is open in each.
  std::priority_queue<FreeFrom, std::vector<FreeFrom>, std::greater<>> busy_;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> free_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_TRACK_WALKER_H_
