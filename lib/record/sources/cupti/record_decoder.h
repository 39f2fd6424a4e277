// Turns CUPTI's activity records into the trace's.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_DECODER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_DECODER_H_

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "record/recorder/source.h"
#include "record/sources/cupti/cupti_clock.h"
#include "record/sources/cupti/open_work.h"
#include "record/sources/cupti/record_layout.h"
#include "record/sources/cupti/shared_state.h"
#include "record/sources/stacks/code_map.h"

namespace gpuprof::cupti {

class RecordDecoder {
 public:
  RecordDecoder(SharedState& shared, GpuDetail detail, const CuptiClock& clock,
                OpenWorkList& open_work, recorder::SourceOutput& out)
      : shared_(shared),
        api_(shared.api),
        detail_(detail),
        clock_(clock),
        open_work_(open_work),
        out_(out) {}

  void BeginBuffer() { code_.BeginBatch(); }

  // Ignores the kinds that it does not know.
  void Decode(const CUpti_Activity& record);

  // The id by which the trace joins the work to its launch. Zero if none.
  int64_t CorrelationOf(const WorkRecord& work);

  // Kernels launched directly, and records that graph launches caused, as far
  // as they were added or counted as from a wrong clock.
  [[nodiscard]] const Launches& work_seen() const { return work_seen_; }
  // Graph nodes whose correlation id was that of no graph launch.
  [[nodiscard]] uint64_t unattributed_nodes() const {
    return unattributed_nodes_;
  }

 private:
  struct KnownCall {
    std::string name;
    bool recorded = true;
    OpenWorkList::Wait wait = OpenWorkList::Wait::kNothing;
  };

  void Add(const CUpti_ActivityAPI& record);
  void Add(const CUpti_ActivityKernel9& record);
  void Add(const CUpti_ActivityMemcpy5& record);
  void Add(const CUpti_ActivityMemcpyPtoP4& record);
  void Add(const CUpti_ActivityMemset4& record);
  void Add(const CUpti_ActivityGraphTrace& record);
  void Add(const CUpti_ActivitySynchronization& record);
  void Add(const CUpti_ActivityCudaEvent& record);
  void Add(const CUpti_ActivityMemory3& record);
  void Add(const CUpti_ActivityUnifiedMemoryCounter2& record);
  void Add(const CUpti_ActivityOverhead& record);
  void Add(const CUpti_ActivityDevice4& record);
  void Add(const CUpti_ActivityContext& record);
  void Add(const CUpti_ActivityStream& record);

  // Gives `record` its span and adds it, or counts it as lost.
  template <typename Record>
  std::optional<format::Span> Emit(Record record, uint64_t start, uint64_t end,
                                   int64_t correlation);
  // The same for a kernel, copy, memset or whole graph.
  template <typename Record, typename Activity>
  void EmitWork(Record record, const Activity& activity);
  int64_t Widen(uint32_t id) { return shared_.correlation_ids.Widen(id); }

  [[nodiscard]] format::StreamId PlaceIn(uint32_t context, uint32_t stream) const;
  // Returns the row of the first, or none.
  uint32_t AddFrames(absl::Span<const uint64_t> addresses);
  const KnownCall& CallOf(CUpti_CallbackDomain domain, CUpti_CallbackId id);

  SharedState& shared_;
  const Api& api_;
  GpuDetail detail_;
  const CuptiClock& clock_;
  OpenWorkList& open_work_;
  stacks::CodeMap code_;
  recorder::SourceOutput& out_;
  absl::flat_hash_map<uint32_t, uint32_t> device_of_context_;
  absl::flat_hash_map<uint64_t, KnownCall> calls_;
  Launches work_seen_;
  uint64_t unattributed_nodes_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_DECODER_H_
