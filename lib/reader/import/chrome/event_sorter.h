// Sorts a file's events into scopes, calls, GPU work and the rest.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_SORTER_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_SORTER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "reader/import/chrome/event.h"
#include "reader/import/chrome/merged_file.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

class EventSorter {
 public:
  EventSorter(NameTable& names, loaded::Trace& out)
      : names_(names), out_(out) {}

  void Add(const Event& event);
  void Finish();

  ProcessGroups& groups() { return groups_; }
  // After Finish.
  [[nodiscard]] const MergedFile& merged() const { return merged_; }

 private:
  struct Lane {
    uint32_t tid = 0;
    bool has_calls = false;
    bool is_own = false;       // Written by gpuprof, and so certainly a thread.
    std::vector<size_t> open;  // Places in Trace::host.
  };
  using LaneKey = std::pair<std::string, std::string>;  // pid and tid.

  static LaneKey KeyOfLane(const Event& event);
  Lane& LaneOf(const Event& event);
  std::optional<format::Span> TakeSpan(const Event& event);

  void AddMetadata(const Event& event);
  // Returns whether the event is on one of XLA's GPUs.
  bool AddXlaWork(const Event& event);
  void AddGpuWork(const Event& event);
  void AddMeasurement(const Event& event);
  void AddSync(const Event& event);
  void AddOverhead(const Event& event);
  void AddAllocation(const Event& event);
  void AddHostEvent(const Event& event);
  void AddSamples(const Event& event);
  void AddEndOfRange(const Event& event);
  void FindProcesses();

  NameTable& names_;
  loaded::Trace& out_;
  absl::node_hash_map<LaneKey, Lane> lanes_;
  // The last event's, as spelt. Most events follow one of the same lane.
  LaneKey last_key_;
  Lane* last_lane_ = nullptr;
  absl::flat_hash_map<LaneKey, std::string> thread_names_;
  absl::flat_hash_map<std::string, std::string> process_names_;
  // Places in Trace::host, by pid, category and id.
  absl::flat_hash_map<std::array<std::string, 3>, std::vector<size_t>>
      open_ranges_;
  absl::flat_hash_map<std::string, uint32_t> xla_gpus_;  // By pid.
  std::string skipped_xla_gpu_;  // One that had events outside its streams.
  ProcessGroups groups_;
  MergedFile merged_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_SORTER_H_
