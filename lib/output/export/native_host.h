// The host side of the export to gpuprof's native format: encodes a process's
// scopes, ranges and instant events as host chunks. Each chunk must be readable
// on its own, so it repeats the scopes and ranges that are still open.
//
// A chunk is a compressed block of a trace. A scope is a named interval that
// nests on its thread, and a range is one that need not nest. A window is one
// period of recording. NativeWriter (native.cc) owns one HostWriter per
// process.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_HOST_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_HOST_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/format/host_chunk.h"
#include "output/export/native_chunks.h"
#include "reader/model/model.h"

namespace gpuprof::output {

// The methods take the reader's events in the order of dispatch, with times on
// the input's clock.
class HostWriter {
 public:
  HostWriter(const reader::NameTable& names, ChunkWriter& out)
      : names_(names), out_(out), name_map_(names), last_ns_(out.start_ns()) {}

  void SetThreadName(uint32_t tid, absl::string_view name);
  void Add(uint32_t tid, reader::ThreadEvent event);
  // Called when a range begins (`change` is kBegin), and once more: when it
  // ends (kEnd), when its window or the trace ends before it does (kLeftOpen),
  // or when its end turns out to be missing from the trace (kLost).
  void Add(format::Range range, reader::RangeChange change);
  // The reader dispatches an OpenMP construct only once: when it ends (kEnd),
  // or when it turns out never to end (kLeftOpen).
  void AddOpenMp(format::Range range, reader::RangeChange change);
  // Marks a pause in the recording, by starting a new window.
  void AddBreak();
  // Writes the last chunk. `original` is a serialized proto::Original, the
  // summary of the input trace, with its recorded time and warnings.
  void Finish(absl::string_view original);

 private:
  struct OpenScope {
    reader::ThreadEvent begin;  // It points into `arguments`.
    format::Arguments arguments;
  };
  struct Thread {
    std::string name;
    std::vector<OpenScope> open;
  };
  // One thread's events in the current chunk.
  struct ThreadPart {
    format::ThreadEvents columns;
    std::vector<format::CommEvent> comm_events;
    int64_t last_ns = 0;  // The base of the next time delta.
  };
  struct OpenRange {
    format::Range range;
    bool is_written = false;    // An earlier chunk lists the range as open.
    bool is_left_open = false;  // It stays open until its window closes.
  };

  // Returns the thread's part of the current chunk. A new part starts with the
  // thread's open scopes.
  ThreadPart& PartOf(uint32_t tid);
  // These encode an event or range into the current chunk. Its times must
  // already be on the export's clock.
  void Append(ThreadPart& part, const reader::ThreadEvent& event);
  void Append(const format::Range& range);
  // Appends the values to `columns`, and returns the number of their signature.
  uint32_t Append(absl::Span<const format::Argument> arguments,
                  format::ArgumentColumns& columns);
  // Counts an event at `time_ns` toward the size and time bounds of the chunk.
  void CountEvent(int64_t time_ns);
  // Whether GPU work was being recorded is stored once per chunk, so a change
  // starts a new chunk.
  void SetGpuRecorded(bool recorded);
  void FlushIfFull();
  // Writes the current chunk, with every scope and range that is still open,
  // and starts an empty one. `closes_window` marks the chunk as the last of its
  // window. `original` is empty except in the call from Finish.
  void Flush(bool closes_window = false, absl::string_view original = {});

  const reader::NameTable& names_;
  ChunkWriter& out_;
  std::map<uint32_t, Thread> threads_;
  std::map<int64_t, OpenRange> ranges_;  // By range id.
  bool gpu_recorded_ = false;

  // The state of the current chunk.
  format::HostChunk chunk_;
  NameMap name_map_;
  // The index of each (kind, name) in the chunk's table of event types.
  absl::flat_hash_map<std::pair<format::EventKind, format::NameId>, uint32_t>
      types_;
  using Signature =
      std::vector<std::pair<format::NameId, format::ArgumentType>>;
  absl::flat_hash_map<Signature, uint32_t> signatures_;
  absl::flat_hash_map<uint32_t, uint32_t> types_of_signatures_;
  std::map<uint32_t, ThreadPart> parts_;  // By tid.
  size_t event_count_ = 0;  // Only for estimating the size of the chunk.
  int64_t first_ns_ = format::Bounds::kNone;
  int64_t last_ns_;
};

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_NATIVE_HOST_H_
