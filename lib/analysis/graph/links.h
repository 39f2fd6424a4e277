// The edges between ranks in a job's dependency graph (job_graph.h). A link
// says that a call could not return until another rank had reached a certain
// point, such as posting the matching send. Each end of a link is on a lane, a
// host thread or GPU stream (lanes.h).
#ifndef GPUPROF_LIB_ANALYSIS_GRAPH_LINKS_H_
#define GPUPROF_LIB_ANALYSIS_GRAPH_LINKS_H_

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "analysis/communication/clocks.h"
#include "analysis/graph/lanes.h"
#include "analysis/util/external_sorter.h"

namespace gpuprof::analysis {

// The kinds of wait. The first four are the wait states that the MPI analysis
// tool Scalasca defines, and that the report `waits` shows.
enum class WaitKind : uint8_t {
  kLateSender,    // A receive waited for the send to be posted.
  kLateReceiver,  // A send waited for the receiver.
  // A collective waited for a late member. Scalasca's names are Wait at
  // Barrier, Wait at N x N, Late Broadcast and Early Reduce.
  kCollective,
  kNcclKernel,  // An NCCL kernel waited for another rank's kernel.
  kFinalize,    // A rank that had finished waited in MPI_Finalize.
  kLocal,       // A wait for another lane of the same process.
};
// The first four kinds are reported, and the first five wait for another rank.
inline constexpr size_t kReportedWaitKinds = 4;
inline constexpr size_t kRemoteWaitKinds = 5;

// Either one call's dependency on one other rank or, if `members` is set, one
// rank's part in a collective that depends on the arrival of all its members.
// The links of such a collective are consecutive in sorted order. Lanes are
// numbered over the whole job, and their times are on their own clocks.
struct Link {
  bool operator<(const Link& other) const {
    return std::tie(order_ns, collective, lead_ns, lane, source_lane) <
           std::tie(other.order_ns, other.collective, other.lead_ns, other.lane,
                    other.source_lane);
  }

  // On the job's reference clock: when the call ended or, in a collective, when
  // the last member arrived.
  int64_t order_ns = 0;
  int64_t from_ns = 0;  // The begin and end of the waiting call, on `lane`.
  int64_t end_ns = 0;
  // How long after `from_ns` the other rank, or the last member, was ready. It
  // is negative if that was before the call.
  int64_t lead_ns = 0;
  // When the other rank was ready. In a collective, when this member arrived.
  int64_t source_ns = 0;
  uint32_t source_lane = 0;
  uint32_t lane = 0;
  CallSite source_site;
  uint32_t collective = 0;  // Numbers the collectives of the job, from 1.
  uint32_t members = 0;
  WaitKind kind = WaitKind::kLateSender;
  // False for a member that waits for nobody, and for a send that was not seen
  // to wait for its receive to be posted.
  bool waits = true;
  // Without a progress thread, a message may move only while both ranks are in
  // MPI. If this is set, Sweep() checks whether the call waited for the other
  // rank to enter MPI.
  bool may_need_progress = false;
  // The dependency was inferred from the times; see Dependency::is_inferred.
  bool is_inferred = false;
  bool is_selected = false;  // The call passes --from, --to and --device.
  // The collective ends on no member before the last member has arrived.
  bool is_blocking = false;
};

struct JobLinks {
  // Whether so many operations lack a partner (over 5% of the matched count)
  // that the time in communication calls cannot be divided into waiting and
  // transferring.
  [[nodiscard]] bool has_many_unmatched() const {
    return unmatched * 20 > matched;
  }

  ExternalSorter<Link> links;
  // The ranks that have any matched operation. The other ranks' waits are
  // unknown.
  absl::flat_hash_set<uint32_t> matched_ranks;
  uint64_t matched = 0;  // Counts of endpoints, a rank's part in an operation.
  uint64_t unmatched = 0;
  bool uses_host_calls = false;  // Not all endpoints are NCCL kernels.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

// Returns the job-wide number of the lane that has `key` (a thread id or
// StreamKey()) on the endpoint's rank, or kNoId.
using FindLane = absl::FunctionRef<uint32_t(const Endpoint&, uint32_t key)>;

// Derives the links from the matched messages and collectives.
JobLinks FindLinks(MessageMatcher& matcher, const Clocks& clocks,
                   FindLane find_lane);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_GRAPH_LINKS_H_
