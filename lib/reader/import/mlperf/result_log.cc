// Imports the ":::MLLOG" records of an MLPerf result log. A pair of keys
// NAME_start and NAME_stop becomes a scope (a named interval), a numeric value
// becomes a counter sample, and any other record a mark (a named instant).
#include "reader/import/mlperf/result_log.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/import/chrome/json_scanner.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::mlperf {
namespace {

using HostEvent = in_memory::Trace::HostEvent;

constexpr absl::string_view kMarker = ":::MLLOG";
constexpr absl::string_view kDomain = "mlperf";

// The JSON object of one MLLOG record.
struct Record {
  // Returns nullopt if `text` is not JSON with a time_ms and a key.
  static std::optional<Record> Parse(absl::string_view text) {
    chrome::JsonScanner json(text);
    Record record;
    json.ReadObject(
        [&](absl::string_view member) { record.ReadMember(member, json); });
    if (!json.ok() || !record.has_time || record.key.empty()) {
      return std::nullopt;
    }
    return record;
  }

  void ReadMember(absl::string_view member, chrome::JsonScanner& json) {
    if (member == "time_ms") {
      const std::optional<int64_t> parsed_ns =
          ParseScaled(json.ReadView(), 1'000'000);
      has_time = parsed_ns.has_value();
      time_ns = parsed_ns.value_or(0);
    } else if (member == "key") {
      json.ReadText(key);
    } else if (member == "value" && json.Peek() == '{') {
      json.ReadObject([&](absl::string_view name) {
        ReadValue(absl::StrCat(".", name), json);
      });
    } else if (member == "value") {
      ReadValue("", json);
    } else if (member == "metadata") {
      json.ReadObject([&](absl::string_view name) {
        if (name == "status") return json.ReadText(status);
        if (name != "epoch_num" && name != "first_epoch_num") {
          return json.Skip();
        }
        epoch = json.ReadInt();
      });
    } else {
      json.Skip();
    }
  }

  // Reads the record's "value" if `suffix` is empty, and otherwise a member of
  // it, for which `suffix` is ".member".
  void ReadValue(const std::string& suffix, chrome::JsonScanner& json) {
    const bool quoted = json.Peek() == '"';
    const absl::string_view value = json.ReadView();
    if (double number = 0; !quoted && absl::SimpleAtod(value, &number)) {
      numbers.emplace_back(suffix, number);
    } else if (suffix.empty() && value != "null") {
      text = std::string(value);
    }
  }

  bool has_time = false;
  int64_t time_ns = 0;
  std::string key;
  std::string text;  // The value, unless it is a number, an object or null.
  // The numeric values, each with the suffix that its counter's name adds to
  // `key`.
  std::vector<std::pair<std::string, double>> numbers;
  std::optional<int64_t> epoch;
  std::string status;  // In run_stop, such as "success" or "aborted".
};

// Adds the records of a log to a trace, one line at a time.
class LogReader {
 public:
  LogReader(NameTable& names, in_memory::Trace& out)
      : names_(names), out_(out), tid_(out.NewThread(1)) {}

  void ParseLine(absl::string_view line) {
    // A launcher may have prefixed the line with a rank or a time, or joined
    // the lines of two ranks.
    for (size_t at = line.find(kMarker); at != absl::string_view::npos;) {
      line.remove_prefix(at + kMarker.size());
      at = line.find(kMarker);
      const std::optional<Record> record = Record::Parse(line.substr(0, at));
      if (record && out_.Include(record->time_ns, 0)) {
        Add(*record);
      } else {
        ++out_.summary.invalid_host_records;
      }
    }
  }

  void Finish() {
    if (const auto run = phases_.find("run");
        run != phases_.end() && run->second.is_open) {
      out_.summary.damage.Update(
          absl::DataLossError("the run has no run_stop"));
    }
  }

 private:
  // The latest scope of one name, such as "init", "run" or "epoch".
  struct Phase {
    size_t index = 0;  // Of the scope's event in Trace::host.
    std::optional<int64_t> epoch;
    bool is_open = false;
  };

  // Classifies the record by its key, because many logs get the JSON member
  // "event_type" wrong.
  void Add(const Record& record) {
    absl::string_view name = record.key;
    const int64_t time_ns = record.time_ns;
    if (absl::ConsumeSuffix(&name, "_start")) return BeginPhase(name, record);
    if (absl::ConsumeSuffix(&name, "_stop")) return EndPhase(name, record);
    for (const auto& [suffix, value] : record.numbers) {
      out_.counters.push_back(
          {{time_ns, 0}, names_.Intern(record.key + suffix), tid_, value});
    }
    if (!record.numbers.empty()) return;
    if (name == "submission_benchmark") {
      out_.summary.process.program = record.text;
    }
    const std::string mark =
        absl::StrCat(name, record.text.empty() ? "" : ": ", record.text);
    out_.host.push_back({time_ns, time_ns, names_.Intern(mark), tid_,
                         format::kNoId, HostEvent::kMark});
  }

  void BeginPhase(absl::string_view name, const Record& record) {
    // A log may contain a second attempt after a failed one.
    if (name == "init" || name == "run") AbandonEarlierRun(record.time_ns);
    Phase& phase = phases_[name];
    // Some records are logged by every rank. Ignore the duplicates.
    if (phase.is_open && phase.epoch == record.epoch) return;
    if (phase.is_open) MarkUnfinished(phase, record.time_ns);
    phase = {out_.host.size(), record.epoch, true};
    // Of all phases, only an epoch counts as a step. Its step number is the
    // log's epoch number if that is valid, and otherwise next_epoch_.
    const bool is_numbered = record.epoch && *record.epoch >= 0 &&
                             std::cmp_less(*record.epoch, format::kNoId);
    const uint32_t step = name != "epoch" ? format::kNoId
                          : is_numbered   ? static_cast<uint32_t>(*record.epoch)
                                          : next_epoch_++;
    out_.host.push_back({record.time_ns, HostEvent::kNever,
                         names_.InternInDomain(kDomain, name), tid_, step,
                         HostEvent::kScope});
  }

  void EndPhase(absl::string_view name, const Record& record) {
    const auto found = phases_.find(name);
    if (found != phases_.end() && !found->second.is_open) return;
    if (found == phases_.end() ||
        out_.host[found->second.index].begin_ns > record.time_ns) {
      ++out_.summary.invalid_host_records;
      return;
    }
    found->second.is_open = false;
    HostEvent& event = out_.host[found->second.index];
    event.end_ns = record.time_ns;
    if (name != "run") return;
    // "Time to train" is MLPerf's result, and applies only to a run that
    // reached its quality target. Any other run is named after its status.
    event.name = names_.InternInDomain(
        kDomain, record.status.empty() || record.status == "success"
                     ? "time to train"
                     : absl::StrCat("run (", record.status, ")"));
  }

  // For a phase that has no stop record: ends it at `last_ns`, and flags it as
  // unfinished.
  void MarkUnfinished(Phase& phase, int64_t last_ns) {
    HostEvent& event = out_.host[phase.index];
    event.end_ns = std::max(event.begin_ns, last_ns);
    event.unfinished = true;
    phase.is_open = false;
  }

  // Ends all open phases as unfinished if a start record at `time_ns` shows
  // that the current run was abandoned.
  void AbandonEarlierRun(int64_t time_ns) {
    // The ranks start together, so a start record within this time of the open
    // run's start is another rank's duplicate and not a new attempt.
    constexpr int64_t kMaxStartSkewNs = 5'000'000'000;
    const auto run = phases_.find("run");
    if (run == phases_.end() || !run->second.is_open ||
        time_ns - out_.host[run->second.index].begin_ns < kMaxStartSkewNs) {
      return;
    }
    const int64_t last_ns = out_.host.back().begin_ns;
    for (auto& [name, phase] : phases_) {
      if (phase.is_open) MarkUnfinished(phase, last_ns);
    }
  }

  NameTable& names_;
  in_memory::Trace& out_;
  uint32_t tid_;
  uint32_t next_epoch_ = 0;  // For epochs that the log does not number.
  absl::flat_hash_map<std::string, Phase> phases_;
};

}  // namespace

bool MayBeLog(const std::string& /*path*/, absl::string_view start) {
  return absl::StrContains(start, kMarker) &&
         absl::StrContains(start, "\"time_ms\"");
}

ProcessSources Open(const OpenContext& opening) {
  auto trace = std::make_unique<in_memory::Trace>();
  ReadAhead input(opening);
  LogReader reader(opening.names, *trace);
  input.ForEachLine([&](absl::string_view line) { reader.ParseLine(line); });
  if (trace->empty()) {
    return absl::InvalidArgumentError(
        "no :::MLLOG line in the file is valid JSON with a time_ms and a key");
  }
  trace->summary.damage = input.status();
  reader.Finish();
  return std::vector{in_memory::MakeSource(std::move(trace), opening)};
}

}  // namespace gpuprof::reader::mlperf
