// Builds the tables of `gpuprof ctl` from a process's reply: the state of its
// recording, the open scopes of each thread, and its unfinished GPU work.
#include "tools/ctl/status.h"

#include <string>

#include "absl/algorithm/container.h"
#include "common/format/records.h"
#include "reader/model/name_table.h"
#include "reader/native/decode.h"

namespace gpuprof::ctl {

using analysis::Missing;
using analysis::Number;
using analysis::NumberIf;
using analysis::Table;
using analysis::TextIfAny;
using analysis::Unit;

Table ProcessTable(const proto::Reply& reply) {
  const proto::Process& process = reply.process();
  const auto losses =
      reader::native::DecodeMessage<format::Losses>(reply.losses());
  // A source is a provider of events, such as CUPTI or MPI. `cupti` is the one
  // whose message explains a problem with GPU recording. `has_gpu_source` says
  // whether any source has tried to record GPU work.
  proto::Source cupti;
  bool has_gpu_source = false;
  for (const proto::Source& source : reply.sources()) {
    if (format::DescribeSource(source.name()).reports_gpu_problems) {
      cupti = source;
    }
    has_gpu_source |= format::DescribeSource(source.name()).records_gpu_work &&
                      (source.state() == proto::Source::RECORDING ||
                       source.state() == proto::Source::FAILED);
  }
  const bool has_ring = reply.ring_bytes() != 0;
  Table table = {
      .report = "process",
      .title = "Process",
      .columns = {{"rank", Unit::kId, "Rank"},
                  {"pid", Unit::kId, "PID"},
                  {"program", Unit::kText, "Program"},
                  {"recording", Unit::kFlag, "Recording"},
                  {"recorded_ns", Unit::kNs, "Recorded"},
                  {"bytes", Unit::kBytes, has_ring ? "In the ring" : "Written"},
                  {"ring_bytes", Unit::kBytes, "Ring"},
                  {"snapshots", Unit::kCount, "Snapshots", true}},
      .rows = {{NumberIf(process.has_rank(), process.rank()),
                Number(process.pid()), process.program(), reply.recording(),
                Number(reply.recorded_ns()), Number(reply.bytes()),
                NumberIf(has_ring, reply.ring_bytes()),
                Number(reply.snapshots())}}};
  const auto add = [&table](analysis::Column column, analysis::Cell cell) {
    table.columns.push_back(std::move(column));
    table.rows[0].push_back(std::move(cell));
  };
  // Add a column for each kind of dropped event. Without a GPU source, the
  // counts of dropped GPU records are unknown, so their cells are Missing and
  // not zero. The columns that are not about the GPU are hidden while they are
  // zero, except the one for dropped scopes.
  for (const format::LossCounter& counter : format::kLossCounters) {
    if (!counter.is_drop()) continue;
    const bool of_gpu = counter.kind != format::LossKind::kRecording;
    const bool hide_zero = !of_gpu && counter.count != &format::Losses::scopes;
    add({counter.column, Unit::kCount, counter.heading, hide_zero},
        NumberIf(has_gpu_source || !of_gpu, losses.*counter.count));
  }
  add({"gpu_problem"}, TextIfAny(cupti.detail()));
  add({"file"}, TextIfAny(reply.path()));
  if (!reply.path().empty()) table.notes.push_back("File: " + reply.path());
  if (!cupti.detail().empty()) table.notes.push_back("GPU: " + cupti.detail());
  return table;
}

Table ThreadsTable(const proto::Reply& reply) {
  Table table = {.report = "threads",
                 .title = "Open scopes of each thread",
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
  for (const proto::Reply::Thread& thread : reply.ranges()) {
    for (const proto::Reply::Scope& range : thread.scopes()) {
      table.rows.push_back({Number(thread.tid()), Missing(),
                            std::string("range"), Missing(),
                            Number(range.open_ns()), range.name()});
    }
  }
  return table;
}

Table PythonStacksTable(const proto::Reply& reply) {
  Table table = {.report = "python-stacks",
                 .title = "Python stack of each thread",
                 .columns = {{"tid", Unit::kId, "TID"},
                             {"waits_for_gil", Unit::kFlag, "Waits for GIL"},
                             {"depth", Unit::kCount, "Depth"},
                             {"line", Unit::kText, "Line"},
                             {"name", Unit::kName, "Function"}}};
  for (const proto::Reply::PythonThread& thread : reply.python_threads()) {
    int depth = 0;
    for (const auto& frame : thread.frames()) {
      table.rows.push_back({Number(thread.tid()), thread.waits_for_gil(),
                            Number(depth++), frame.line(), frame.function()});
    }
  }
  return table;
}

Table OpenWorkTable(const proto::Reply& reply) {
  Table table = {.report = "open-gpu-work",
                 .title = "Oldest unfinished work in each GPU stream",
                 .columns = {{"device", Unit::kId, "GPU"},
                             {"stream", Unit::kId, "Stream"},
                             {"open_ns", Unit::kNs, "Open for"},
                             {"queued", Unit::kCount, "Queued behind"},
                             {"scope", Unit::kText, "Launched in"},
                             {"name", Unit::kKernelName, "Kernel"}}};
  reader::NameTable names;  // For demangling.
  for (const proto::Reply::OpenWork& first : reply.open_work()) {
    // Work that waits behind other work in its stream is only counted.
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

Table DomainsTable(const proto::Reply& reply) {
  Table table = {
      .report = "domains",
      .title = "Domains that the program has used",
      .columns = {{"level", Unit::kId, "Level"},
                  {"name", Unit::kName, "Domain"}},
      .notes = {"Events up to this level are recorded. 0 means none."}};
  for (const proto::Reply::Domain& domain : reply.domains()) {
    table.rows.push_back({Number(domain.level()), domain.name()});
  }
  return table;
}

}  // namespace gpuprof::ctl
