// The report `hang`: what each rank and GPU stream was doing when the job ended
// abnormally or, for a running job, at the end of its trace so far. A row is a
// thread that communicated (from EndStates), or a stream with unfinished work
// (from WaitingStreams). The notes give the cause, and say who waits for whom.
#include "absl/strings/str_cat.h"
#include "analysis/endings/diagnosis.h"
#include "analysis/endings/failures.h"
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
        states_(context.Use<EndStates>()),
        streams_(context.Use<WaitingStreams>()) {}

  // Threads and streams share one set of columns. A thread's row has no
  // `device`, `stream`, `kernel` or `queued`, and a stream's row has no `tid`,
  // `awaited`, `culprit`, `call`, `waits_for` or `ending`.
  Table Finish() override {
    const Diagnosis diagnosis = Diagnose(states_);
    RankSet culprits;
    std::vector<std::string> notes;
    for (const Verdict& verdict : diagnosis.verdicts) {
      culprits.insert(verdict.culprits.begin(), verdict.culprits.end());
      notes.push_back(verdict.message);
    }
    absl::c_copy(diagnosis.sentences, std::back_inserter(notes));
    for (const EndState& rank : states_.ranks()) {
      for (const ThreadEnd& thread : rank.threads) {
        AddRowOf(rank.process,
                 {TextIfAny(rank.process.host),
                  NumberIf(thread.tid != 0, thread.tid),
                  diagnosis.awaited.contains(rank.rank()),
                  culprits.contains(rank.rank()),
                  std::string(StateText(diagnosis, rank, thread)),
                  NameIfAny(names(), thread.call),
                  NumberIf(thread.for_ns() != 0 &&
                               rank.fate != EndState::Fate::kDump,
                           thread.for_ns()),
                  DescribeWait(thread), ScopeText(names(), thread.scope),
                  TextIfAny(rank.ending
                                ? EndingName(rank.ending.value(), rank.has_code)
                                : ""),
                  Missing(), Missing(), Missing(), Missing(),
                  NameIfAny(names(), thread.python_line)});
      }
    }
    AddStreams();
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = TakeTable("State of each rank at the end of its trace",
                            {{"host", Unit::kText, "Host"},
                             {"tid", Unit::kId},
                             {"awaited", Unit::kFlag, "Awaited"},
                             {"culprit", Unit::kFlag, "Culprit"},
                             {"state", Unit::kText, "State"},
                             {"call", Unit::kText, "Call"},
                             {"for_ns", Unit::kNs, "For at least"},
                             {"waits_for", Unit::kText, "Waits for"},
                             {"scope", Unit::kName, "Scope"},
                             {"ending", Unit::kText, "Ended by"},
                             {"device", Unit::kId, "GPU"},
                             {"stream", Unit::kId, "Stream"},
                             {"kernel", Unit::kKernelName, "Kernel"},
                             {"queued", Unit::kCount, "Queued", true},
                             {"python_line", Unit::kText, "Python"}});
    if (states_.ranks().empty()) {
      table.title = "GPU work that had not ended at the end of the trace";
    }
    if (diagnosis.is_interrupted) table.notes = std::move(notes);
    table.top_rows_by = culprits.empty() ? "awaited" : "culprit";
    // Show the table by default only if the job was killed or is still running,
    // or if GPU work is unfinished.
    table.is_redundant =
        !diagnosis.is_interrupted && streams_.streams().empty();
    return table;
  }

 private:
  static const char* StateText(const Diagnosis& diagnosis, const EndState& rank,
                               const ThreadEnd& thread) {
    if (rank.ending && rank.ending->tid == thread.tid) {
      if (HasCrashed(rank)) return "crashed";
      if (rank.ending->kind == format::Ending::Kind::kAbort) return "aborted";
    }
    // Other ranks' records show that this rank ran past the end of its trace.
    if (diagnosis.stale.contains(rank.rank())) return "went on";
    if (rank.finalized) return "finalized";
    switch (thread.state) {
      case ThreadEnd::State::kInCall:
        return "in a call";
      case ThreadEnd::State::kPolling:
        return "polling";
      case ThreadEnd::State::kWaitFailed:
        return "wait failed";
      default:
        return "working";
    }
  }

  // Adds a row for each stream with unfinished work. The row describes the
  // first such operation, and `queued` counts the launches behind it.
  void AddStreams() {
    for (const WaitingStream& stream : streams_.streams()) {
      AddRowOf(stream.process,
               {TextIfAny(stream.process.host), Missing(), Missing(), Missing(),
                std::string(stream.is_stuck ? "GPU work is stuck"
                                            : "GPU work is unfinished"),
                Missing(), stream.for_ns, Missing(), TextIfAny(stream.scope),
                Missing(), IdIfAny(stream.device), IdIfAny(stream.stream),
                TextIfAny(stream.kernel), Number(stream.queued), Missing()});
    }
  }

  // Names the first message or collective that the thread waits for.
  [[nodiscard]] Cell DescribeWait(const ThreadEnd& thread) const {
    if (thread.awaits.empty()) return Missing();
    return absl::StrCat(AwaitedPhrase(states_, thread.awaits.front()),
                        thread.awaits.size() > 1 ? ", and more" : "");
  }

  EndStates& states_;
  const WaitingStreams& streams_;
};

}  // namespace

const ReportKind kHang = {"hang",
                          "where each rank was stuck, and unfinished GPU work",
                          FactoryOf<Hang>()};

}  // namespace gpuprof::analysis
