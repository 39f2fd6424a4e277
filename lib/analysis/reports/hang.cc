// The report `hang`: what each rank and GPU stream was doing when the job was
// killed or, for a running job, at the end of its trace so far. A row is a
// thread that used MPI or NCCL (from HangDetector), or a stream with unfinished
// work (from WaitingStreams). The notes say which ranks wait for which.
#include "absl/strings/str_cat.h"
#include "analysis/communication/hang_detector.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/site.h"
#include "analysis/trackers/waiting_streams.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

class Hang final : public ProcessReport {
 public:
  explicit Hang(ProcessContext& context)
      : ProcessReport(context),
        detector_(context.Use<HangDetector>()),
        streams_(context.Use<WaitingStreams>()) {}

  // Threads and streams share one set of columns. A thread's row has no
  // `device`, `stream`, `kernel` or `queued`, and a stream's row has no `tid`,
  // `awaited`, `call` or `waits_for`. `awaited` means that other ranks wait for
  // this one. `thread.site` is the MPI or NCCL call and the scope that the
  // thread was in.
  Table Finish() override {
    const HangDetector::Diagnosis diagnosis = detector_.Diagnose();
    for (const HangDetector::Rank& rank : detector_.ranks()) {
      const uint32_t rank_id = rank.process.rank.value_or(0);
      for (const HangDetector::Thread& thread : rank.threads) {
        const bool in_call = thread.site.call != format::kNoId;
        // "went on": other ranks' records show that this rank ran past the end
        // of its trace.
        const char* state = diagnosis.stale.contains(rank_id) ? "went on"
                            : rank.finalized                  ? "finalized"
                            : thread.polling                  ? "polling"
                            : in_call                         ? "in a call"
                                                              : "working";
        AddRowOf(rank.process,
                 {TextIfAny(rank.process.host),
                  NumberIf(thread.tid != 0, thread.tid),
                  diagnosis.awaited.contains(rank_id), std::string(state),
                  NameIfAny(names(), thread.site.call),
                  NumberIf(thread.for_ns != 0, thread.for_ns),
                  DescribeWait(thread), ScopeText(names(), thread.site.scope),
                  Missing(), Missing(), Missing(), Missing()});
      }
    }
    AddStreams();
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = TakeTable("State of each rank at the end of its trace",
                            {{"host", Unit::kText, "Host"},
                             {"tid", Unit::kId},
                             {"awaited", Unit::kFlag, "Awaited"},
                             {"state", Unit::kText, "State"},
                             {"call", Unit::kText, "Call"},
                             {"for_ns", Unit::kNs, "For at least"},
                             {"waits_for", Unit::kText, "Waits for"},
                             {"scope", Unit::kName, "Scope"},
                             {"device", Unit::kId, "GPU"},
                             {"stream", Unit::kId, "Stream"},
                             {"kernel", Unit::kKernelName, "Kernel"},
                             {"queued", Unit::kCount, "Queued", true}});
    if (detector_.ranks().empty()) {
      table.title = "GPU work that had not ended at the end of the trace";
    }
    table.notes = diagnosis.sentences;
    table.top_rows_by = "awaited";
    // Show the table by default only if the job was killed or is still running,
    // or if GPU work is unfinished.
    table.is_redundant = !detector_.interrupted() && streams_.streams().empty();
    return table;
  }

 private:
  // Adds a row for each stream with unfinished work. The row describes the
  // first such operation, and `queued` counts the launches behind it.
  void AddStreams() {
    for (const WaitingStream& stream : streams_.streams()) {
      AddRowOf(stream.process,
               {TextIfAny(stream.process.host), Missing(), Missing(),
                std::string(stream.is_stuck ? "GPU work is stuck"
                                            : "GPU work is unfinished"),
                Missing(), stream.for_ns, Missing(), TextIfAny(stream.scope),
                IdIfAny(stream.device), IdIfAny(stream.stream),
                TextIfAny(stream.kernel), Number(stream.queued)});
    }
  }

  // Names the first message or collective that the thread waits for.
  [[nodiscard]] Cell DescribeWait(const HangDetector::Thread& thread) const {
    if (thread.awaits.empty()) return Missing();
    return absl::StrCat(detector_.Describe(thread.awaits.front()),
                        thread.awaits.size() > 1 ? ", and more" : "");
  }

  const HangDetector& detector_;
  const WaitingStreams& streams_;
};

}  // namespace

const ReportKind kHang = {"hang",
                          "where each rank was stuck, and unfinished GPU work",
                          FactoryOf<Hang>()};

}  // namespace gpuprof::analysis
