// Classifies the events of a Chrome-format trace by phase and category, and
// adds them to an in_memory::Trace as scopes, API calls, GPU work, counters and
// other records.
//
// json_trace.cc uses one converter for each file. A scope is a named interval
// that nests on its thread, and a range is one that need not nest. A domain is
// the namespace of such a name. A track is the events with one pid and tid, and
// a step is one iteration of the program's main loop.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_CONVERTER_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_CONVERTER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "reader/import/chrome/event.h"
#include "reader/import/chrome/gloo_operations.h"
#include "reader/import/chrome/merged_file.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

class EventConverter {
 public:
  EventConverter(NameTable& names, in_memory::Trace& out)
      : names_(names), out_(out) {}

  // Call Add for each event in file order, and then Finish once.
  void Add(const Event& event);
  void Finish();

  // PyTorch's process groups, to which the caller adds the file's metadata.
  ProcessGroups& groups() { return groups_; }
  // Which thread belongs to which process. Valid after Finish.
  [[nodiscard]] const MergedFile& merged() const { return merged_; }

 private:
  // The state of one (pid, tid) pair. Its events are read as those of a CPU
  // thread, though Finish may find that it belongs to a device.
  struct Track {
    uint32_t tid = 0;  // The thread id in the output trace.
    bool has_calls = false;
    // Written by gpuprof's export, and therefore certainly a CPU thread.
    bool is_gpuprof = false;
    // Indices in Trace::host of the "B" events that await their "E".
    std::vector<size_t> open;
  };
  using TrackKey = std::pair<std::string, std::string>;  // pid and tid.

  static TrackKey KeyOf(const Event& event);
  // Returns the event's track, which is created on first use.
  Track& TrackOf(const Event& event);
  // Returns the event's span (its start, duration and correlation id) and
  // extends the trace to include it, or returns nullopt if its times are
  // invalid.
  std::optional<format::Span> MakeSpan(const Event& event);

  void AddMetadata(const Event& event);
  // Returns whether the event belongs to a GPU in an XLA trace, and so has been
  // handled.
  bool AddXlaWork(const Event& event);
  void AddGpuWork(const Event& event);
  void AddHwCounters(const Event& event);
  void AddSync(const Event& event);
  void AddOverhead(const Event& event);
  void AddAllocation(const Event& event);
  void AddHostEvent(const Event& event);
  // Returns the index of the operator's inputs in Trace::argument_lists.
  uint32_t InternInputs(const Event& event);
  void AddCounter(const Event& event);
  // Handles the begin ("b") or end ("e") of an async event, which is a range.
  void AddAsyncEvent(const Event& event);
  // Fills `merged_` if more than one pid makes API calls.
  void FindProcesses();

  NameTable& names_;
  in_memory::Trace& out_;
  absl::node_hash_map<TrackKey, Track> tracks_;
  // Caches the previous event's track under its unnormalized key, because most
  // events follow an event of the same track.
  TrackKey last_key_;
  Track* last_track_ = nullptr;
  absl::flat_hash_map<TrackKey, std::string> thread_names_;
  absl::flat_hash_map<std::string, std::string> process_names_;  // By pid.
  // Indices in Trace::host of the open async events, by pid, category and id.
  absl::flat_hash_map<std::array<std::string, 3>, std::vector<size_t>>
      open_ranges_;
  absl::flat_hash_map<std::string, uint32_t> xla_gpus_;  // GPU by pid.
  // The name of the first XLA GPU that had events outside its streams. Those
  // events are skipped, with a warning if the file has no other GPU work.
  std::string skipped_xla_gpu_;
  absl::flat_hash_map<OperatorInputs::Texts, uint32_t> argument_lists_;
  ProcessGroups groups_;
  GlooOperations gloo_;
  MergedFile merged_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_CONVERTER_H_
