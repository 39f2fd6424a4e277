// Converts CUPTI's activity records into the trace's records, and adds them to
// the current chunk, the block of the trace that is being filled.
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

// Owned by ActivitySource and fed by BufferReader, only on the drain thread
// (gpuprof's background thread, which writes the trace). It also passes API
// calls and finished work to `open_work`, the list of GPU work that has not
// ended.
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

  // Call this before each buffer, so that unloaded libraries are noticed.
  void BeginBuffer() { code_map_.BeginBatch(); }

  // Ignores records of unknown kinds.
  void Decode(const CUpti_Activity& record);

  // Returns the 64-bit correlation id that links the work to its launch, or
  // zero if the id is missing or known to be wrong.
  int64_t CorrelationOf(const WorkRecord& work);

  // The GPU work decoded so far: `kernels` counts kernels launched directly,
  // and `graphs` the records produced by graph launches. It includes records
  // that were dropped because CUPTI's clock had the wrong rate.
  [[nodiscard]] const Launches& work_seen() const { return work_seen_; }
  // The number of graph nodes whose correlation id matched no graph launch.
  [[nodiscard]] uint64_t unattributed_nodes() const {
    return unattributed_nodes_;
  }

 private:
  // Cached facts about one API function.
  struct CallInfo {
    std::string name;
    bool is_recorded = true;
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

  // Converts the CUPTI timestamps, adds `record` to the chunk, and returns its
  // span. If the timestamps are invalid, it counts the record as lost instead.
  template <typename Record>
  std::optional<format::Span> Emit(Record record, uint64_t start, uint64_t end,
                                   int64_t correlation);
  // Emit for a kernel, copy, memset or whole graph. It also updates work_seen_
  // and the open work.
  template <typename Record, typename Activity>
  void EmitWork(Record record, const Activity& activity);
  int64_t Widen(uint32_t id) { return shared_.correlation_ids.Widen(id); }

  // For records that have no device id. Looks the device up by the context.
  [[nodiscard]] format::StreamId MakeStreamId(uint32_t context,
                                              uint32_t stream) const;
  // Adds a call stack, innermost frame first, to the chunk. Returns the index
  // of the innermost frame in the chunk's frame table, or kNoId.
  uint32_t AddFrames(absl::Span<const uint64_t> addresses);
  const CallInfo& LookUpCall(CUpti_CallbackDomain domain, CUpti_CallbackId id);

  SharedState& shared_;
  const Api& api_;
  GpuDetail detail_;
  const CuptiClock& clock_;
  OpenWorkList& open_work_;
  stacks::CodeMap code_map_;
  recorder::SourceOutput& out_;
  absl::flat_hash_map<uint32_t, uint32_t> device_of_context_;
  absl::flat_hash_map<uint64_t, CallInfo> calls_;  // By domain << 32 | id.
  Launches work_seen_;
  uint64_t unattributed_nodes_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_RECORD_DECODER_H_
