// A producer of records besides the program's own scopes.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SOURCE_H_
#define GPUPROF_LIB_RECORD_RECORDER_SOURCE_H_

#include <memory>
#include <vector>

#include "common/format/record_chunk.h"
#include "common/format/records.h"
#include "gpuprof/options.hpp"
#include "record/recorder/scope_history.h"

namespace gpuprof::recorder {

// What the recorder offers to a source.
class SourceOutput {
 public:
  // The chunk being filled. Pause may empty it, names included.
  virtual format::RecordChunk& record_chunk() = 0;
  virtual void SetDevice(format::Device device) = 0;
  [[nodiscard]] virtual const std::vector<format::Device>& devices() const = 0;
  [[nodiscard]] virtual bool records_cuda() const = 0;
  virtual void SetStatus(format::SourceStatus status) = 0;
  virtual format::Losses& losses() = 0;
  // Has the next flush write a GPU chunk, even if no record was added.
  virtual void NoteOpenWorkChanged() = 0;
  // Call between batches of records: writes a full chunk, and keeps the
  // threads' queues from overflowing.
  virtual void Pause() = 0;
  // Call while waiting for something since then. In a long wait it also writes
  // the scopes, as a periodic flush would.
  virtual void PauseDuringWait(int64_t since_ns) = 0;

 protected:
  ~SourceOutput() = default;
};

// Its methods run on the drain thread. Destroying it without Finish discards
// what it holds.
class Source {
 public:
  virtual ~Source() = default;

  // Hands over what is ready. With `flush`, it tries to get everything.
  virtual void Collect(bool flush) = 0;
  // Follows Collect(true) when somebody waits for the result, as for a
  // snapshot. It hands over what a periodic flush would leave for later.
  virtual void CollectWithheld() {}
  // Appends the GPU work that it still waits for. Each GPU chunk repeats that.
  virtual void ListOpenWork(const ScopeHistory& /*scopes*/,
                            std::vector<format::NamedOpenWork>& /*out*/) {}
  // Ends recording and hands over the rest.
  virtual void Finish() = 0;
};

// Runs on the thread that called start(). If it has nothing to record, it says
// why through SetStatus and returns null. `out` outlives the source.
using SourceStarter = std::unique_ptr<Source> (*)(const Options& options,
                                                  SourceOutput& out);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SOURCE_H_
