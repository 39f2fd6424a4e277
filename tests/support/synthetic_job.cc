// Writes the .gpuprof file of one rank of a synthetic MPI job, from scopes and
// MPI calls whose times the caller chooses. It uses gpuprof's own encoder, and
// needs no MPI library.
#include "support/synthetic_job.h"

#include <cmath>
#include <fstream>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::test {
namespace {

using format::CommEvent;
using format::EventKind;

// Added to all times, so that a clock with a negative offset still reads above
// zero.
constexpr int64_t kUptimeNs = 1'000'000'000'000;

}  // namespace

SyntheticRank::SyntheticRank(uint32_t rank, uint32_t ranks, std::string host)
    : process_{.pid = rank + 1,
               .host = std::move(host),
               .rank = rank,
               .world_size = ranks,
               .communicates = true} {}

int64_t SyntheticRank::ToLocalClock(int64_t time_ns) const {
  return kUptimeNs + time_ns + offset_ns_ +
         std::llround(static_cast<double>(time_ns) * ppm_ / 1e6);
}

// Appends one event in the trace's encoding: an index into a table of (kind,
// name) pairs, and the time since the previous event.
void SyntheticRank::Add(EventKind kind, format::NameId name, int64_t time_ns) {
  const auto [type, added] = types_.try_emplace({kind, name});
  if (added) type->second = chunk_.AddType(kind, name);
  const int64_t local_ns = ToLocalClock(time_ns);
  if (first_ns_ < 0) first_ns_ = local_ns;
  format::AppendVarint(type->second, thread_.types);
  format::AppendVarint(local_ns - std::exchange(last_ns_, local_ns),
                       thread_.time_deltas);
}

void SyntheticRank::Begin(const std::string& scope, int64_t time_ns) {
  Add(EventKind::kScopeBegin, chunk_.names().Intern(scope), time_ns);
}

void SyntheticRank::End(int64_t time_ns) {
  Add(EventKind::kScopeEnd, 0, time_ns);
}

void SyntheticRank::AddPolls(uint64_t count, int64_t begin_ns, int64_t end_ns) {
  const format::NameId name = chunk_.names().Add(
      "MPI_Test", {format::LabelOrigin::kMpi, format::kMpiDomain});
  Add(EventKind::kCommEvent, 0, end_ns);
  comm_events_.push_back(CommEvent::Polls(name, count, end_ns - begin_ns));
}

void SyntheticRank::AddCall(const std::string& name, int64_t begin_ns,
                            int64_t end_ns,
                            std::initializer_list<CommEvent> events) {
  const auto [call, added] = calls_.try_emplace(name);
  if (added) {
    call->second = chunk_.names().Add(
        name, {format::LabelOrigin::kMpi, format::kMpiDomain});
  }
  Add(EventKind::kScopeBegin, call->second, begin_ns);
  for (const CommEvent& event : events) {
    Add(EventKind::kCommEvent, 0, begin_ns);
    comm_events_.push_back(event);
  }
  End(end_ns);
}

CommEvent SyntheticRank::Send(uint32_t to, uint64_t bytes, uint32_t request) {
  return {.kind = CommEvent::Kind::kSend,
          .peer = to,
          .tag = 0,
          .request = request,
          .communicator = 1,
          .sequence = ++messages_[{true, to}],
          .bytes = bytes};
}

CommEvent SyntheticRank::Received(uint32_t from, uint64_t bytes,
                                  uint32_t request) {
  return {.kind = CommEvent::Kind::kReceived,
          .peer = from,
          .tag = 0,
          .request = request,
          .communicator = 1,
          .sequence = ++messages_[{false, from}],
          .bytes = bytes};
}

CommEvent SyntheticRank::Collective(format::Collective kind, uint64_t bytes,
                                    uint32_t root) {
  const uint32_t ranks = process_.world_size.value();
  return {.kind = CommEvent::Kind::kCollective,
          .collective = kind,
          .name = chunk_.names().Intern(absl::StrCat("0-", ranks - 1)),
          .peer = root,
          .member = process_.rank.value(),
          .members = ranks,
          .communicator = 1,
          .sequence = ++collectives_,
          .bytes = bytes};
}

// The whole trace is a single chunk (a block that can be decoded on its own),
// which also closes the recording.
void SyntheticRank::Save(const std::string& folder) && {
  thread_.comm_events =
      format::Encode(comm_events_, [](format::NameId name) { return name; });
  chunk_.AddThread(thread_);
  process_.start_ns = first_ns_;
  const format::Bounds bounds = {first_ns_, last_ns_};
  std::string bytes;
  format::EncodeChunk({.process = process_,
                       .window = {.start_ns = first_ns_, .closed = true},
                       .clock = {last_ns_, last_ns_}},
                      std::move(chunk_).Finish(bounds), bytes);
  static format::FramePacker packer;
  std::ofstream(absl::StrCat(folder, "/", process_.pid, ".gpuprof"),
                std::ios::binary)
      << packer
             .Pack({.trace_id = absl::HashOf(process_.host, process_.pid),
                    .bounds = bounds},
                   bytes)
             .value();
}

}  // namespace gpuprof::test
