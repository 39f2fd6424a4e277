// Writes trace files for a synthetic MPI job. The caller chooses every
// timestamp, so the expected results of the MPI analyses can be worked out
// exactly.
#ifndef GPUPROF_TESTS_SUPPORT_SYNTHETIC_JOB_H_
#define GPUPROF_TESTS_SUPPORT_SYNTHETIC_JOB_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/format/comm_event.h"
#include "common/format/host_chunk.h"

namespace gpuprof::test {

// Builds the trace of one single-threaded rank. Create one for each rank, add
// its events in time order, and call Save with the same folder for all. "True
// time" is the time on an ideal clock that all ranks share.
class SyntheticRank {
 public:
  SyntheticRank(uint32_t rank, uint32_t ranks, std::string host);

  // Makes this rank's clock read true time + offset_ns + true time x ppm / 1e6.
  void SetClockSkew(int64_t offset_ns, double ppm) {
    offset_ns_ = offset_ns;
    ppm_ = ppm;
  }

  // These add a scope's begin, a scope's end, and an MPI call with its
  // communication events. They take true times, which must not decrease.
  void Begin(const std::string& scope, int64_t time_ns);
  void End(int64_t time_ns);
  void AddCall(const std::string& name, int64_t begin_ns, int64_t end_ns,
               std::initializer_list<format::CommEvent> events = {});
  // Adds the boundary between two steps.
  void Step(int64_t time_ns) { Add(format::EventKind::kStep, 0, time_ns); }
  // Adds a run of `count` calls of MPI_Test that found nothing.
  void AddPolls(uint64_t count, int64_t begin_ns, int64_t end_ns);

  // These return an event for AddCall, with the next sequence number of its
  // kind on MPI_COMM_WORLD. The analyses match the events of different ranks by
  // that number. `request` links a non-blocking call to its completion, and is
  // 0 for a blocking call.
  format::CommEvent Send(uint32_t to, uint64_t bytes, uint32_t request = 0);
  format::CommEvent Received(uint32_t from, uint64_t bytes,
                             uint32_t request = 0);
  format::CommEvent Collective(format::Collective kind, uint64_t bytes = 8,
                               uint32_t root = format::kNoId);

  // Writes the trace to FOLDER/<rank + 1>.gpuprof.
  void Save(const std::string& folder) &&;

 private:
  void Add(format::EventKind kind, format::NameId name, int64_t time_ns);
  [[nodiscard]] int64_t ToLocalClock(int64_t time_ns) const;

  format::Process process_;
  int64_t offset_ns_ = 0;
  double ppm_ = 0;
  format::HostChunk chunk_;
  format::ThreadEvents thread_ = {.tid = 1, .serial = 1};
  std::vector<format::CommEvent> comm_events_;
  int64_t first_ns_ = -1;
  int64_t last_ns_ = 0;
  // The index of each (kind, name) in the trace's table of event types.
  absl::flat_hash_map<std::pair<format::EventKind, format::NameId>, uint32_t>
      types_;
  absl::flat_hash_map<std::string, format::NameId> calls_;  // By MPI function.
  // The last sequence number for each (is a send, peer).
  absl::flat_hash_map<std::pair<bool, uint32_t>, uint64_t> messages_;
  uint64_t collectives_ = 0;
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SUPPORT_SYNTHETIC_JOB_H_
