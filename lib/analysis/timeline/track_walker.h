// Sorts each process's slices, on disk if necessary, and delivers them track by
// track, for export formats that need ordered and properly nested events.
// Slices that overlap without nesting go to additional rows of their track.
//
// A slice is one event of the timeline, and a track is the lane that it is on,
// such as a thread or a GPU stream (slice.h). An exporter implements TrackSink,
// wraps it in a TrackWalker, and passes that to JobAxis::ReadSlices().
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_TRACK_WALKER_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_TRACK_WALKER_H_

#include <array>
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "analysis/timeline/slice.h"
#include "analysis/util/external_sorter.h"

namespace gpuprof::analysis {

// Receives the sorted slices. Within a row, Enter() and Leave() are called in
// time order and are properly nested.
class TrackSink {
 public:
  virtual ~TrackSink() = default;

  // `process` stays valid until EndProcess() returns.
  virtual void BeginProcess(const SlicedProcess& process,
                            const reader::ProcessSummary& summary) = 0;
  // The rows of each track are numbered from zero.
  virtual void BeginRow(const Track& track, size_t row) = 0;
  virtual void Enter(size_t row, const Slice& slice, CommEvents events) = 0;
  virtual void Leave(size_t /*row*/, const Slice& /*slice*/,
                     CommEvents /*events*/) {}
  // An instant always belongs to row zero.
  virtual void AddInstant(const Slice& slice) = 0;
  virtual void EndTrack() {}
  virtual void EndProcess() {}
};

// Buffers the slices of a process, and passes them to a TrackSink at its end.
class TrackWalker final : public SliceSink {
 public:
  explicit TrackWalker(TrackSink& sink) : sink_(sink) {}

  // If the status is an error, slices are missing.
  [[nodiscard]] const absl::Status& status() const { return status_; }

  void BeginProcess(const SlicedProcess& process) override {
    process_ = &process;
  }
  void Add(const Slice& slice, CommEvents events) override;
  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  // A named argument, or a further piece of its text or list.
  struct ArgumentPiece {
    format::NameId key;
    format::ArgumentType type;
    bool continues;
    uint8_t size;
    std::array<char, 48> bytes;
  };
  // The sorter needs records of fixed size, so a slice is stored as part 0,
  // followed by records for its communication events and its arguments.
  struct Record {
    bool operator<(const Record& other) const;

    Slice slice;
    uint32_t part = 0;
    std::variant<format::CommEvent, ArgumentPiece> attached;
  };
  // A slice that has been reassembled from its records.
  struct Item {
    void Attach(const format::CommEvent& event) { events.push_back(event); }
    void Attach(const ArgumentPiece& piece);

    Slice slice;
    std::vector<format::CommEvent> events;
    format::Arguments arguments;
  };
  using RowEnd = std::pair<int64_t, size_t>;  // (end time, row)

  // Delivers the next slice in sorted order.
  void Walk(Item item);
  // Returns the lowest row that can hold `slice`, and adds a row if none can.
  size_t RowFor(const Slice& slice);
  size_t NewRow(const Track& track);
  // Leaves the open slices of `row` that end by `time_ns`.
  void LeaveUntil(size_t row, int64_t time_ns);
  void EndTrack();

  TrackSink& sink_;
  const SlicedProcess* process_ = nullptr;
  ExternalSorter<Record> records_;
  absl::Status status_;

  // The state of the track that is being delivered.
  Track track_;
  // The stack of open slices of each row.
  std::vector<std::vector<Item>> rows_;
  // These two heaps are used only for tracks of kind kRanges and kStream, whose
  // slices do not nest.
  std::priority_queue<RowEnd, std::vector<RowEnd>, std::greater<>> busy_rows_;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> free_rows_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_TRACK_WALKER_H_
