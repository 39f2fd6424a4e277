// Where each rank and each GPU stream stood when the job was killed, or stands
// now.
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
        standings_(context.Use<HangDetector>()),
        waiting_(context.Use<WaitingStreams>()) {}

  Table Finish() override {
    const HangDetector::Verdict verdict = standings_.Judge();
    for (const HangDetector::Rank& rank : standings_.ranks()) {
      const uint32_t number = rank.process.rank.value_or(0);
      for (const HangDetector::Thread& thread : rank.threads) {
        const bool in_call = thread.site.call != format::kNoId;
        const char* state = verdict.stale.contains(number) ? "went on"
                            : rank.finalized               ? "finalized"
                            : thread.polling               ? "polling"
                            : in_call                      ? "in a call"
                                                           : "working";
        AddRowOf(rank.process,
                 {TextIfAny(rank.process.host),
                  NumberIf(thread.tid != 0, thread.tid),
                  verdict.awaited.contains(number), std::string(state),
                  NameIfAny(names(), thread.site.call),
                  NumberIf(thread.for_ns != 0, thread.for_ns), Awaited(thread),
                  ScopeText(names(), thread.site.scope), Missing(), Missing(),
                  Missing(), Missing()});
      }
    }
    AddStreams();
    Table table = TakeTable("Where each rank stood at the end of its trace",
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
                             {"queued", Unit::kCount, "Behind it", true}});
    if (standings_.ranks().empty()) {
      table.title = "GPU work that had not ended at the end of the trace";
    }
    table.notes = verdict.sentences;
    table.first_by = "awaited";
    table.redundant = !standings_.interrupted() && waiting_.streams().empty();
    return table;
  }

 private:
  void AddStreams() {
    for (const WaitingStream& stream : waiting_.streams()) {
      AddRowOf(stream.process,
               {TextIfAny(stream.process.host), Missing(), Missing(),
                std::string(stream.is_stuck ? "GPU work is stuck"
                                            : "GPU work is unfinished"),
                Missing(), stream.for_ns, Missing(), TextIfAny(stream.scope),
                IdIfAny(stream.device), IdIfAny(stream.stream),
                TextIfAny(stream.kernel), Number(stream.queued)});
    }
  }

  [[nodiscard]] Cell Awaited(const HangDetector::Thread& thread) const {
    if (thread.awaits.empty()) return Missing();
    return absl::StrCat(standings_.Describe(thread.awaits.front()),
                        thread.awaits.size() > 1 ? ", and more" : "");
  }

  const HangDetector& standings_;
  const WaitingStreams& waiting_;
};

}  // namespace

const ReportKind kHang = {
    "hang", "where each rank stood, and what GPU work never ended",
    FactoryOf<Hang>()};

}  // namespace gpuprof::analysis
