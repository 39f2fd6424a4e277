#include "tools/ctl/status.h"

#include <string>

#include "absl/algorithm/container.h"
#include "common/format/records.h"
#include "reader/model/name_table.h"

namespace gpuprof::ctl {

using analysis::Missing;
using analysis::Number;
using analysis::NumberIf;
using analysis::Table;
using analysis::TextIfAny;
using analysis::Unit;

Table ProcessTable(const proto::Reply& reply) {
  const proto::Process& process = reply.process();
  const proto::Losses& lost = reply.losses();
  proto::Source cupti;
  bool gpu = false;
  for (const proto::Source& source : reply.sources()) {
    if (source.name() == format::kCuptiSource) cupti = source;
    gpu |= format::IsGpuSource(source.name()) &&
           (source.state() == proto::Source::RECORDING ||
            source.state() == proto::Source::FAILED);
  }
  const bool ring = reply.ring_bytes() != 0;
  Table table = {
      .report = "process",
      .title = "Process",
      .columns = {{"rank", Unit::kId, "Rank"},
                  {"pid", Unit::kId, "PID"},
                  {"program", Unit::kText, "Program"},
                  {"recording", Unit::kFlag, "Recording"},
                  {"recorded_ns", Unit::kNs, "Recorded"},
                  {"bytes", Unit::kBytes, ring ? "In the ring" : "Written"},
                  {"ring_bytes", Unit::kBytes, "Ring"},
                  {"snapshots", Unit::kCount, "Snapshots", true},
                  {"dropped_scopes", Unit::kCount, "Dropped"},
                  {"dropped_counters", Unit::kCount, "Lost counters", true},
                  {"dropped_marks", Unit::kCount, "Lost marks", true},
                  {"dropped_exchanges", Unit::kCount, "Lost messages", true},
                  {"dropped_stack_samples", Unit::kCount, "Lost stacks", true},
                  {"dropped_os_calls", Unit::kCount, "Lost OS calls", true},
                  {"dropped_gpu_records", Unit::kCount, "GPU dropped"},
                  {"gpu_problem", Unit::kText},
                  {"file", Unit::kText}},
      .rows = {{NumberIf(process.has_rank(), process.rank()),
                Number(process.pid()), process.program(), reply.recording(),
                Number(reply.recorded_ns()), Number(reply.bytes()),
                NumberIf(ring, reply.ring_bytes()), Number(reply.snapshots()),
                Number(lost.scopes()), Number(lost.counters()),
                Number(lost.marks()), Number(lost.exchanges()),
                Number(lost.stack_samples()), Number(lost.os_calls()),
                NumberIf(gpu, lost.gpu_records()), TextIfAny(cupti.detail()),
                TextIfAny(reply.path())}}};
  if (!reply.path().empty()) table.notes.push_back("File: " + reply.path());
  if (!cupti.detail().empty()) table.notes.push_back("GPU: " + cupti.detail());
  return table;
}

Table ThreadsTable(const proto::Reply& reply) {
  Table table = {.report = "threads",
                 .title = "Where the threads stand",
                 .columns = {{"tid", Unit::kId, "TID"},
                             {"thread", Unit::kText, "Thread"},
                             {"kind", Unit::kText},
                             {"depth", Unit::kCount, "Depth"},
                             {"open_ns", Unit::kNs, "Open for"},
                             {"name", Unit::kName, "Scope or range"}}};
  for (const proto::Reply::Thread& thread : reply.threads()) {
    if (thread.scopes().empty()) {
      table.rows.push_back({Number(thread.tid()), thread.name(), Missing(),
                            Missing(), Missing(), Missing()});
    }
    int depth = 0;
    for (const proto::Reply::Scope& scope : thread.scopes()) {
      table.rows.push_back({Number(thread.tid()), thread.name(),
                            std::string("scope"), Number(depth++),
                            Number(scope.open_ns()), scope.name()});
    }
  }
  for (const proto::Reply::Thread& origin : reply.ranges()) {
    for (const proto::Reply::Scope& range : origin.scopes()) {
      table.rows.push_back({Number(origin.tid()), Missing(),
                            std::string("range"), Missing(),
                            Number(range.open_ns()), range.name()});
    }
  }
  return table;
}

Table OpenWorkTable(const proto::Reply& reply) {
  Table table = {.report = "open-gpu-work",
                 .title = "The first unfinished work of each GPU stream",
                 .columns = {{"device", Unit::kId, "GPU"},
                             {"stream", Unit::kId, "Stream"},
                             {"open_ns", Unit::kNs, "Open for"},
                             {"queued", Unit::kCount, "Behind it"},
                             {"scope", Unit::kText, "Launched in"},
                             {"name", Unit::kKernelName, "Kernel"}}};
  reader::NameTable names;  // For demangling.
  for (const proto::Reply::OpenWork& first : reply.open_work()) {
    if (first.queued()) continue;
    const auto queued =
        absl::c_count_if(reply.open_work(), [&first](const auto& other) {
          return other.queued() && other.context() == first.context() &&
                 other.stream() == first.stream();
        });
    table.rows.push_back(
        {Number(first.device()), Number(first.stream()),
         Number(first.open_ns()), Number(queued), TextIfAny(first.scope()),
         TextIfAny(names[names.InternKernel(first.kernel())])});
  }
  return table;
}

}  // namespace gpuprof::ctl
