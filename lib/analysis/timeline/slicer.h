// Converts the events of one process to slices: the intervals and instants that
// a timeline shows, each on a track such as a thread or a GPU stream (slice.h).
// As in the reports, a slice passes the time filter if it begins between --from
// and --to.
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_SLICER_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_SLICER_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/analyzer.h"
#include "analysis/timeline/slice.h"
#include "analysis/timeline/telemetry_tracks.h"

namespace gpuprof::analysis {

// Pairs the begin and end of each scope, and passes every slice to a SliceSink.
// JobAxis::ReadSlices() makes one for each process. An analyzer that needs
// slices can also derive from it.
class Slicer : public Analyzer {
 public:
  // `index` is the process's position in JobAxis::processes. `offset_ns` is
  // added to its times to put them on the job's axis, the time axis that all
  // processes share. `sink` must stay valid until the process has been read.
  Slicer(ProcessContext& context, size_t index, int64_t offset_ns,
         SliceSink& sink);

  // The number of MPI polls, calls such as MPI_Test, that found nothing. They
  // are recorded only as sums, so they produce no slices.
  [[nodiscard]] uint64_t empty_polls() const { return empty_polls_; }

  void OnThreadName(uint32_t tid, absl::string_view name) override;
  void OnDevice(const format::Device& device) override;
  void OnStreamName(const format::StreamName& name) override;
  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnRange(const format::Range& range, reader::RangeChange change) override;
  void OnOpenMp(const format::Range& range,
                reader::RangeChange change) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override;
  void OnGpuWork(const reader::GpuWork& work) override;
  void OnPhysicalGpu(const format::PhysicalGpu& gpu) override {
    telemetry_.AddGpu(gpu);
  }
  void OnSample(const format::Sample& sample) override;
  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  struct OpenScope {
    reader::ThreadEvent begin;
    // These four are as in Slice.
    uint64_t serial = 0;
    uint64_t parent = 0;
    uint32_t depth = 0;
    uint32_t step = format::kNoId;
    bool is_selected = false;  // The scope passes the time filter.
    int64_t children_ns = 0;
    // The indices of its first entries in Thread::events and Thread::arguments.
    size_t first_event = 0;
    size_t first_argument = 0;
  };
  struct Thread {
    std::vector<OpenScope> scopes;
    // The communication events and the arguments of all open scopes.
    std::vector<format::CommEvent> events;
    format::Arguments arguments;
    uint32_t next_step = format::kNoId;  // Step number for the next scope.
    bool is_in_marked_step = false;      // A kStep has begun a step.
  };

  void BeginScope(Thread& thread, const reader::ThreadEvent& event);
  void EndScope(uint32_t tid, Thread& thread, const reader::ThreadEvent& event);
  // Keeps an MPI or NCCL event until the scope of its call ends, so that the
  // sink gets it together with that scope's slice.
  void OnCommEvent(Thread& thread, const reader::ThreadEvent& event);
  void AddInstant(uint32_t tid, const reader::ThreadEvent& event);
  void AddRange(Track::Kind track, Slice::Kind kind, const format::Range& range,
                reader::RangeChange change);
  // Shifts the slice to the job's axis and passes it to the sink, unless it
  // begins outside the selected time range.
  void Emit(Slice& slice);

  SlicedProcess process_;
  SliceSink& sink_;
  TelemetryTracks telemetry_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  Slice scope_;  // Reused for each scope, because a Slice is slow to clear.
  uint64_t serial_ = 0;  // The last Slice::serial assigned.
  uint64_t empty_polls_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_SLICER_H_
