#include "reader/import/ncu/table.h"

#include <cmath>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/format/hw_counter_names.h"
#include "common/format/probes.h"
#include "reader/import/ncu/values.h"
#include "reader/import/text/cells.h"
#include "reader/io/read_ahead.h"

namespace gpuprof::reader::ncu {
namespace {

// Nothing unless it is the table's first line.
std::optional<Cells> HeadingsIn(absl::string_view line) {
  constexpr size_t kFirstHeadingsBytes = 300;
  if (!absl::StrContains(
          absl::AsciiStrToLower(line.substr(0, kFirstHeadingsBytes)),
          "kernel name")) {
    return std::nullopt;
  }
  Cells cells = SplitCells(line, SeparatorOf(line));
  for (std::string& cell : cells) {
    if (!format::IsMetric(cell)) absl::AsciiStrToLower(&cell);
  }
  const auto has = [&cells](absl::string_view heading) {
    return absl::c_linear_search(cells, heading);
  };
  return has("kernel name") && has("process id") ? std::optional(cells)
                                                 : std::nullopt;
}

// A spreadsheet may have grouped its digits, or given it decimals.
std::optional<uint32_t> IdIn(absl::string_view cell) {
  const auto found = Quantity::In(cell, /*whole=*/true);
  if (!found || !found->unit.empty() || found->number < 0 ||
      found->number > UINT32_MAX) {
    return std::nullopt;
  }
  return static_cast<uint32_t>(found->number);
}

struct Launches {
  ProcessSummary summary;
  std::vector<format::HwCounterSample> measured;
};

class TableReader {
 public:
  explicit TableReader(NameTable& names) : names_(names) {}

  void Take(absl::string_view line) {
    // Several runs' output may be appended, and each numbers its launches anew.
    if (std::optional<Cells> headings = HeadingsIn(line)) {
      headings_ = *std::move(headings);
      separator_ = SeparatorOf(line);
      units_.clear();
      places_.clear();
      ConvertValues();
      return;
    }
    if (headings_.empty()) return;
    const Cells row = SplitCells(line, separator_);
    const std::optional<uint32_t> id = IdIn(CellOf(row, "id"));
    const std::optional<uint32_t> pid = IdIn(CellOf(row, "process id"));
    if (!id || !pid) {
      // The raw page's second line. Others are the program's own output.
      if (places_.empty() && row.size() == headings_.size()) units_ = row;
    } else if (HasOpenQuote(line) && CellOf(row, "rule name").empty()) {
      ++cut_rows_;
    } else {
      AddValues(row, LaunchOf(row, *pid, *id));
    }
  }

  absl::StatusOr<std::map<uint32_t, Launches>> Finish() && {
    ConvertValues();
    if (!has_values_) {
      return absl::InvalidArgumentError(
          "it is a table of Nsight Compute without a kernel's metrics, "
          "which need an ID, a Process ID, and a Metric Name and Value or a "
          "row of units; --print-summary leaves them out");
    }
    processes_.begin()->second.summary.losses.invalid_gpu_records = cut_rows_;
    return std::move(processes_);
  }

 private:
  using Launch = std::pair<uint32_t, size_t>;  // Its process, and its place.
  struct Value {
    Launch launch;
    NameId metric;
    double scale;
    std::string text;
  };

  [[nodiscard]] absl::string_view CellOf(const Cells& row,
                                         absl::string_view heading) const {
    const size_t column = absl::c_find(headings_, heading) - headings_.begin();
    if (column >= std::min(row.size(), headings_.size())) return "";
    return row[column];
  }

  // Those of one table, whose way to write numbers is known by now.
  void ConvertValues() {
    const Numbers numbers = std::exchange(numbers_, {});
    for (const Value& value : std::exchange(values_, {})) {
      Launches& process = processes_[value.launch.first];
      const std::optional<double> number = numbers.In(value.text);
      if (!number || !std::isfinite(*number * value.scale)) {
        if (value.text.find_first_not_of("0123456789.,") == std::string::npos) {
          process.summary.caveats = {absl::StrCat(
              "numbers such as ", value.text.substr(0, 30),
              " are written unlike the table's others, and are left out")};
        }
        continue;
      }
      has_values_ = true;
      auto& known = process.measured[value.launch.second].values;
      // Sections repeat each other's metrics.
      if (absl::c_none_of(known, [&value](const auto& earlier) {
            return earlier.first == value.metric;
          })) {
        known.emplace_back(value.metric, *number * value.scale);
      }
    }
  }

  Launch LaunchOf(const Cells& row, uint32_t pid, uint64_t id) {
    Launches& process = processes_[pid];
    const auto [entry, added] =
        places_.try_emplace({pid, id}, process.measured.size());
    if (added) {
      process.summary.process = {
          .pid = pid,
          .host = std::string(CellOf(row, "host name")),
          .program = std::string(CellOf(row, "process name"))};
      process.measured.push_back(
          {.device = IdIn(CellOf(row, "device")).value_or(format::kNoId),
           .kernel = names_.InternKernel(CellOf(row, "kernel name"))});
    }
    return {pid, entry->second};
  }

  void AddValues(const Cells& row, const Launch& launch) {
    const auto add = [&](absl::string_view label, absl::string_view unit,
                         absl::string_view text) {
      if (label.empty() || text.empty()) return;
      numbers_.Note(text);
      values_.push_back({launch, names_.Intern(MetricOf(label, unit)),
                         ScaleOf(unit), std::string(text)});
    };
    add(CellOf(row, "metric name"), CellOf(row, "metric unit"),
        CellOf(row, "metric value"));
    // Without their units the raw page's numbers could be off by a thousand.
    if (units_.size() != headings_.size()) return;
    for (size_t i = 0; i < std::min(row.size(), headings_.size()); ++i) {
      if (format::IsMetric(headings_[i])) add(headings_[i], units_[i], row[i]);
    }
  }

  NameTable& names_;
  Cells headings_;
  Cells units_;
  char separator_ = ',';
  Numbers numbers_;
  std::vector<Value> values_;
  bool has_values_ = false;
  uint64_t cut_rows_ = 0;
  std::map<std::pair<uint32_t, uint64_t>, size_t> places_;
  std::map<uint32_t, Launches> processes_;
};

// The table has no timeline, so a kernel's time is told as a sum.
void Dispatch(const Launches& launches, NameId duration,
              const VisitorList& visitors) {
  constexpr double kLongestNs = 1e17;
  for (const format::HwCounterSample& launch : launches.measured) {
    for (const auto& [metric, ns] : launch.values) {
      if (metric != duration || ns < 0 || ns > kLongestNs) continue;
      format::Total total = {.kind = format::Total::Kind::kKernel,
                             .name = launch.kernel};
      total.Add(std::llround(ns));
      visitors.Dispatch(&Visitor::OnTotals, absl::MakeConstSpan(&total, 1),
                        int64_t{0});
    }
    visitors.Dispatch(&Visitor::OnHwCounterSample, launch);
  }
}

}  // namespace

bool MayBeTable(const std::string& /*path*/, absl::string_view start) {
  return absl::c_any_of(
      absl::StrSplit(start, absl::ByAnyChar("\r\n")),
      [](absl::string_view line) { return HeadingsIn(line).has_value(); });
}

ProcessSources Open(const Opening& opening) {
  ReadAhead input(opening);
  TableReader reader(opening.names);
  input.ForEachLine([&](absl::string_view line) { reader.Take(line); });
  auto processes = std::move(reader).Finish();
  if (!processes.ok()) return processes.status();
  const NameId duration = opening.names.Intern(format::metric::kDuration);
  std::vector<ProcessSource> sources;
  for (auto& [pid, launches] : *processes) {
    ProcessSummary& summary = launches.summary;
    summary.file = opening.path;
    summary.damage = input.status();
    summary.finished = summary.damage.ok();
    summary.windows = 1;
    summary.counts_drops = false;
    summary.gpu_recorded = true;
    const auto kept = std::make_shared<Launches>(std::move(launches));
    sources.push_back({kept->summary.process,
                       {},
                       [kept, duration](const VisitorList& visitors) {
                         Dispatch(*kept, duration, visitors);
                         return kept->summary;
                       }});
  }
  return sources;
}

bool IsReport(const std::string& path, absl::string_view start) {
  return absl::EndsWith(path, ".ncu-rep") && absl::StartsWith(start, "NVR");
}

ProcessSources RefuseReport(const Opening& /*opening*/) {
  return absl::InvalidArgumentError(
      "it is an Nsight Compute report; convert it with: ncu --import FILE "
      "--csv --page raw");
}

}  // namespace gpuprof::reader::ncu
