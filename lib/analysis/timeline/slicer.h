// Turns one process's events into slices. One passes the filter if it begins
// within it, as in the reports.
#ifndef GPUPROF_LIB_ANALYSIS_TIMELINE_SLICER_H_
#define GPUPROF_LIB_ANALYSIS_TIMELINE_SLICER_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/analyzer.h"
#include "analysis/timeline/slice.h"
#include "analysis/timeline/telemetry_tracks.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::analysis {

class Slicer : public Analyzer {
 public:
  // `sink` must outlive the reading.
  Slicer(ProcessContext& context, size_t index, int64_t offset_ns,
         SliceSink& sink);

  // They have no times of their own, and so make no slices.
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
  void OnPhysicalGpu(const format::PhysicalGpu& board) override {
    sampled_.Describe(board);
  }
  void OnSample(const format::Sample& sample) override;
  void EndProcess(const reader::ProcessSummary& summary) override;

 private:
  struct Open {
    Slice slice;
    bool wanted = false;
    int64_t children_ns = 0;
    size_t first_exchange = 0;
  };
  struct Thread {
    reader::ScopeStack<Open> open;
    std::vector<format::CommEvent> exchanges;  // Of the open scopes.
    uint32_t next_step = format::kNoId;
  };

  Open Begin(uint32_t tid, Thread& thread, const reader::ThreadEvent& event);
  void End(Thread& thread, Open& open, const reader::ThreadEvent& event);
  void Note(Thread& thread, const reader::ThreadEvent& event);
  void AddInstant(uint32_t tid, const reader::ThreadEvent& event);
  void AddRange(Track::Kind lane, Slice::Kind kind, const format::Range& range,
                reader::RangeChange change);
  // If its time is wanted.
  void Emit(Slice& slice, Exchanges exchanges = {});

  SlicedProcess process_;
  SliceSink& sink_;
  TelemetryTracks sampled_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  uint64_t serial_ = 0;
  uint64_t empty_polls_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TIMELINE_SLICER_H_
