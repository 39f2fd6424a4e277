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

using HostEvent = loaded::Trace::HostEvent;

constexpr absl::string_view kMarker = ":::MLLOG";
constexpr absl::string_view kDomain = "mlperf";

struct Record {
  // Nothing if the line is broken.
  static std::optional<Record> Of(absl::string_view text) {
    chrome::JsonScanner json(text);
    Record record;
    json.Object([&](absl::string_view member) { record.Read(member, json); });
    if (!json.ok() || !record.has_time || record.key.empty()) {
      return std::nullopt;
    }
    return record;
  }

  void Read(absl::string_view member, chrome::JsonScanner& json) {
    if (member == "time_ms") {
      const std::optional<int64_t> given = ScaledIn(json.View(), 1'000'000);
      has_time = given.has_value();
      time_ns = given.value_or(0);
    } else if (member == "key") {
      json.Text(key);
    } else if (member == "value" && json.Peek() == '{') {
      json.Object([&](absl::string_view name) {
        ReadValue(absl::StrCat(".", name), json);
      });
    } else if (member == "value") {
      ReadValue("", json);
    } else if (member == "metadata") {
      json.Object([&](absl::string_view name) {
        if (name == "status") return json.Text(status);
        if (name != "epoch_num" && name != "first_epoch_num") {
          return json.Skip();
        }
        epoch = json.Integer();
      });
    } else {
      json.Skip();
    }
  }

  void ReadValue(const std::string& suffix, chrome::JsonScanner& json) {
    const bool quoted = json.Peek() == '"';
    const absl::string_view value = json.View();
    if (double number = 0; !quoted && absl::SimpleAtod(value, &number)) {
      numbers.emplace_back(suffix, number);
    } else if (suffix.empty() && value != "null") {
      text = std::string(value);
    }
  }

  bool has_time = false;
  int64_t time_ns = 0;
  std::string key;
  std::string text;
  std::vector<std::pair<std::string, double>> numbers;  // By the name's end.
  std::optional<int64_t> epoch;
  std::string status;
};

class LogReader {
 public:
  LogReader(NameTable& names, loaded::Trace& out)
      : names_(names), out_(out), tid_(out.NewThread(1)) {}

  void Take(absl::string_view line) {
    // A launcher may have put a rank or a time before it, or joined two.
    for (size_t at = line.find(kMarker); at != absl::string_view::npos;) {
      line.remove_prefix(at + kMarker.size());
      at = line.find(kMarker);
      const std::optional<Record> record = Record::Of(line.substr(0, at));
      if (record && out_.Cover(record->time_ns, 0)) {
        Add(*record);
      } else {
        ++out_.summary.invalid_host_records;
      }
    }
  }

  void Finish() {
    if (const auto run = phases_.find("run");
        run != phases_.end() && run->second.open) {
      out_.summary.damage.Update(
          absl::DataLossError("the run has no run_stop"));
    }
  }

 private:
  struct Phase {
    size_t place = 0;  // In Trace::host.
    std::optional<int64_t> epoch;
    bool open = false;
  };

  // The key says more than event_type, which many logs get wrong.
  void Add(const Record& record) {
    absl::string_view name = record.key;
    const int64_t time_ns = record.time_ns;
    if (absl::ConsumeSuffix(&name, "_start")) return Begin(name, record);
    if (absl::ConsumeSuffix(&name, "_stop")) return End(name, record);
    for (const auto& [suffix, value] : record.numbers) {
      out_.samples.push_back(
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

  void Begin(absl::string_view name, const Record& record) {
    // A log may hold a second attempt.
    if (name == "init" || name == "run") GiveUpOnEarlierRun(record.time_ns);
    Phase& phase = phases_[name];
    // Some lines come from every rank.
    if (phase.open && phase.epoch == record.epoch) return;
    if (phase.open) LeaveOpen(phase, record.time_ns);
    phase = {out_.host.size(), record.epoch, true};
    const bool numbered = record.epoch && *record.epoch >= 0 &&
                          std::cmp_less(*record.epoch, format::kNoId);
    const uint32_t step = name != "epoch" ? format::kNoId
                          : numbered      ? static_cast<uint32_t>(*record.epoch)
                                          : epochs_++;
    out_.host.push_back({record.time_ns, HostEvent::kNever,
                         names_.InternInDomain(kDomain, name), tid_, step,
                         HostEvent::kScope});
  }

  void End(absl::string_view name, const Record& record) {
    const auto found = phases_.find(name);
    if (found != phases_.end() && !found->second.open) return;
    if (found == phases_.end() ||
        out_.host[found->second.place].begin_ns > record.time_ns) {
      ++out_.summary.invalid_host_records;
      return;
    }
    found->second.open = false;
    HostEvent& event = out_.host[found->second.place];
    event.end_ns = record.time_ns;
    if (name != "run") return;
    // Only a run that reached its target has a time to train.
    event.name = names_.InternInDomain(
        kDomain, record.status.empty() || record.status == "success"
                     ? "time to train"
                     : absl::StrCat("run (", record.status, ")"));
  }

  void LeaveOpen(Phase& phase, int64_t last_ns) {
    HostEvent& event = out_.host[phase.place];
    event.end_ns = std::max(event.begin_ns, last_ns);
    event.unfinished = true;
    phase.open = false;
  }

  void GiveUpOnEarlierRun(int64_t time_ns) {
    // The ranks begin together, so a start this much later is no copy of it.
    constexpr int64_t kSameStartNs = 5'000'000'000;
    const auto run = phases_.find("run");
    if (run == phases_.end() || !run->second.open ||
        time_ns - out_.host[run->second.place].begin_ns < kSameStartNs) {
      return;
    }
    const int64_t last_ns = out_.host.back().begin_ns;
    for (auto& [name, phase] : phases_) {
      if (phase.open) LeaveOpen(phase, last_ns);
    }
  }

  NameTable& names_;
  loaded::Trace& out_;
  uint32_t tid_;
  uint32_t epochs_ = 0;
  absl::flat_hash_map<std::string, Phase> phases_;
};

}  // namespace

bool MayBeLog(const std::string& /*path*/, absl::string_view start) {
  return absl::StrContains(start, kMarker) &&
         absl::StrContains(start, "\"time_ms\"");
}

ProcessSources Open(const Opening& opening) {
  auto trace = std::make_unique<loaded::Trace>();
  ReadAhead input(opening);
  LogReader reader(opening.names, *trace);
  input.ForEachLine([&](absl::string_view line) { reader.Take(line); });
  if (trace->empty()) {
    return absl::InvalidArgumentError(
        "none of its :::MLLOG lines is JSON with a time_ms and a key");
  }
  trace->summary.damage = input.status();
  reader.Finish();
  return std::vector{loaded::SourceOf(std::move(trace), opening)};
}

}  // namespace gpuprof::reader::mlperf
