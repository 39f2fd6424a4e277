// The interface between the recorder and a source of records other than the
// program's own scopes, such as CUPTI, CPU sampling or telemetry. The sources
// are listed in record/sources/sources.h.
//
// A window is one period of recording, from start() to stop(). Each window
// starts its own sources. The drain thread, gpuprof's background thread, then
// polls them and writes their records in chunks, the self-contained blocks of a
// trace.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SOURCE_H_
#define GPUPROF_LIB_RECORD_RECORDER_SOURCE_H_

#include <memory>
#include <vector>

#include "common/format/record_chunk.h"
#include "common/format/records.h"
#include "gpuprof/options.hpp"
#include "record/encoder/scope_history.h"

namespace gpuprof::recorder {

// Receives a source's records. Recording implements it. Not thread-safe: use it
// only in the SourceStarter and in the methods of Source.
class SourceOutput {
 public:
  // The chunk being filled. Yield may write and clear the chunk, which
  // invalidates its name ids.
  virtual format::RecordChunk& record_chunk() = 0;
  // Adds a device, or replaces the earlier description of the same device.
  virtual void SetDevice(format::Device device) = 0;
  [[nodiscard]] virtual const std::vector<format::Device>& devices() const = 0;
  // Whether the CUPTI source has started recording in this window.
  [[nodiscard]] virtual bool records_cuda() const = 0;
  // Stores in the trace whether a source is recording, and if not, why.
  virtual void SetStatus(format::SourceStatus status) = 0;
  // The trace's loss counters, to which a source adds the records it drops.
  virtual format::Losses& losses() = 0;
  // Call when the result of Source::ListOpenWork changes. Makes the next flush
  // write a record chunk even if no record was added.
  virtual void NoteOpenWorkChanged() = 0;
  // Call between batches of records. Writes the chunk if it is full, and drains
  // the thread queues so that they do not overflow.
  virtual void Yield() = 0;
  // Like Yield, for a source that has been waiting since `since_ns`. During a
  // long wait it also writes the pending chunks, as a periodic flush would.
  virtual void YieldDuringWait(int64_t since_ns) = 0;

 protected:
  ~SourceOutput() = default;
};

// All methods run on the drain thread. Destroying a source without calling
// Finish discards the records that it still holds.
class Source {
 public:
  virtual ~Source() = default;

  // Adds the records that are ready to the SourceOutput. With `flush`, it also
  // tries to get those that are still buffered elsewhere.
  virtual void Collect(bool flush) = 0;
  // Called after Collect(true) for an explicit flush or a snapshot. Adds the
  // records that a periodic flush leaves for later, such as those in CUPTI's
  // newest buffers.
  virtual void CollectWithheld() {}
  // Appends the "open work": GPU work that has been launched but has not
  // completed. `scopes` gives the scopes in which it was launched. Every record
  // chunk repeats this list.
  virtual void ListOpenWork(const ScopeHistory& /*scopes*/,
                            std::vector<format::NamedOpenWork>& /*out*/) {}
  // Stops the source and adds its remaining records.
  virtual void Finish() = 0;
};

// Starts a source, on the thread that starts the recording. If there is nothing
// to record, returns null, and can give the reason through SetStatus. `out`
// outlives the source.
using SourceStarter = std::unique_ptr<Source> (*)(const Options& options,
                                                  SourceOutput& out);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SOURCE_H_
