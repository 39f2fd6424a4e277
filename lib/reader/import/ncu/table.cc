// Imports the CSV output of Nsight Compute as the hardware counters of each
// kernel launch. It reads both the details page, with a row per metric, and the
// raw page, with a column per metric.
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

// Returns the column headings, in lower case except for metric names, or
// nullopt if `line` is not a table's header.
std::optional<Cells> ParseHeader(absl::string_view line) {
  constexpr size_t kMaxPrefixBytes = 300;
  if (!absl::StrContains(absl::AsciiStrToLower(line.substr(0, kMaxPrefixBytes)),
                         "kernel name")) {
    return std::nullopt;
  }
  Cells cells = SplitCells(line, DetectSeparator(line));
  for (std::string& cell : cells) {
    if (!format::IsMetric(cell)) absl::AsciiStrToLower(&cell);
  }
  const auto has = [&cells](absl::string_view heading) {
    return absl::c_linear_search(cells, heading);
  };
  return has("kernel name") && has("process id") ? std::optional(cells)
                                                 : std::nullopt;
}

// Parses an id, to which a spreadsheet may have added thousands separators or
// decimals.
std::optional<uint32_t> ParseId(absl::string_view cell) {
  const auto found = Quantity::Parse(cell, /*is_integer=*/true);
  if (!found || !found->unit.empty() || found->number < 0 ||
      found->number > UINT32_MAX) {
    return std::nullopt;
  }
  return static_cast<uint32_t>(found->number);
}

// The profiled kernel launches of one process.
struct Launches {
  ProcessSummary summary;
  std::vector<format::HwCounterSample> samples;
};

// Parses the file one line at a time.
class TableReader {
 public:
  explicit TableReader(NameTable& names) : names_(names) {}

  void ParseLine(absl::string_view line) {
    // The file may hold the tables of several runs, each with its own launch
    // ids and number format.
    if (std::optional<Cells> headings = ParseHeader(line)) {
      headings_ = *std::move(headings);
      separator_ = DetectSeparator(line);
      units_.clear();
      indices_.clear();
      ParsePending();
      return;
    }
    if (headings_.empty()) return;
    const Cells row = SplitCells(line, separator_);
    const std::optional<uint32_t> id = ParseId(GetCell(row, "id"));
    const std::optional<uint32_t> pid = ParseId(GetCell(row, "process id"));
    if (!id || !pid) {
      // This is the raw page's row of units if it precedes the first launch and
      // has all the columns. Any other line is the program's own output.
      if (indices_.empty() && row.size() == headings_.size()) units_ = row;
    } else if (HasOpenQuote(line) && GetCell(row, "rule name").empty()) {
      // An unclosed quote means that the row was truncated. The exception is a
      // row with one of Nsight Compute's advice rules, whose description may
      // continue on the next line.
      ++bad_rows_;
    } else {
      AddValues(row, FindOrAddLaunch(row, *pid, *id));
    }
  }

  // Returns the launches by process id.
  absl::StatusOr<std::map<uint32_t, Launches>> Finish() && {
    ParsePending();
    if (!has_values_) {
      return absl::InvalidArgumentError(
          "it is an Nsight Compute table without per-kernel metrics, which "
          "need the columns ID and Process ID, and either Metric Name and "
          "Metric Value or a row of units; run ncu without --print-summary");
    }
    processes_.begin()->second.summary.losses.invalid_gpu_records = bad_rows_;
    return std::move(processes_);
  }

 private:
  // A process id, and an index into that process's `samples`.
  using LaunchRef = std::pair<uint32_t, size_t>;
  // A metric's value, kept as text until the table's number format is known.
  struct PendingValue {
    LaunchRef launch;
    NameId metric;
    double scale;
    std::string text;
  };

  // Returns the cell under `heading`, or "" if there is none.
  [[nodiscard]] absl::string_view GetCell(const Cells& row,
                                          absl::string_view heading) const {
    const size_t column = absl::c_find(headings_, heading) - headings_.begin();
    if (column >= std::min(row.size(), headings_.size())) return "";
    return row[column];
  }

  // Parses the pending values. Call it at the end of a table, when its decimal
  // separator is known.
  void ParsePending() {
    const NumberParser parser = std::exchange(parser_, {});
    for (const PendingValue& value : std::exchange(pending_, {})) {
      Launches& process = processes_[value.launch.first];
      const std::optional<double> number = parser.Parse(value.text);
      if (!number || !std::isfinite(*number * value.scale)) {
        // Warn only if the cell has just digits and separators. Any other text
        // was not meant as a number.
        if (value.text.find_first_not_of("0123456789.,") == std::string::npos) {
          process.summary.warnings = {
              absl::StrCat("numbers such as ", value.text.substr(0, 30),
                           " are left out: the table uses another format")};
        }
        continue;
      }
      has_values_ = true;
      auto& metrics = process.samples[value.launch.second].values;
      // Several of Nsight Compute's sections may list the same metric. Keep the
      // first value.
      if (absl::c_none_of(metrics, [&value](const auto& earlier) {
            return earlier.first == value.metric;
          })) {
        metrics.emplace_back(value.metric, *number * value.scale);
      }
    }
  }

  // Returns the launch that `row` belongs to, and adds it if it is new.
  LaunchRef FindOrAddLaunch(const Cells& row, uint32_t pid, uint64_t id) {
    Launches& process = processes_[pid];
    const auto [entry, added] =
        indices_.try_emplace({pid, id}, process.samples.size());
    if (added) {
      process.summary.process = {
          .pid = pid,
          .host = std::string(GetCell(row, "host name")),
          .program = std::string(GetCell(row, "process name"))};
      process.samples.push_back(
          {.device = ParseId(GetCell(row, "device")).value_or(format::kNoId),
           .kernel = names_.InternKernel(GetCell(row, "kernel name"))});
    }
    return {pid, entry->second};
  }

  // Queues the values in `row`. A row of the details page has one, under
  // "Metric Value". A row of the raw page has one in each metric's column.
  void AddValues(const Cells& row, const LaunchRef& launch) {
    const auto add = [&](absl::string_view label, absl::string_view unit,
                         absl::string_view text) {
      if (label.empty() || text.empty()) return;
      parser_.Observe(text);
      pending_.push_back({launch, names_.Intern(MetricName(label, unit)),
                          UnitScale(unit), std::string(text)});
    };
    add(GetCell(row, "metric name"), GetCell(row, "metric unit"),
        GetCell(row, "metric value"));
    // The raw page scales its values, so without the row of units they could be
    // off by a factor of 1000.
    if (units_.size() != headings_.size()) return;
    for (size_t i = 0; i < std::min(row.size(), headings_.size()); ++i) {
      if (format::IsMetric(headings_[i])) add(headings_[i], units_[i], row[i]);
    }
  }

  NameTable& names_;
  Cells headings_;
  Cells units_;
  char separator_ = ',';
  NumberParser parser_;
  std::vector<PendingValue> pending_;
  bool has_values_ = false;
  uint64_t bad_rows_ = 0;  // Rows that were truncated.
  // Maps a process id and a launch id of the current table to the launch's
  // index.
  std::map<std::pair<uint32_t, uint64_t>, size_t> indices_;
  std::map<uint32_t, Launches> processes_;
};

// Sends each launch's hardware counters to the visitors. `duration` is the name
// of the metric that holds a kernel's duration. The table has no timestamps, so
// that duration is sent as a Total (a count and a sum without a start time) and
// not as an event.
void DispatchLaunches(const Launches& launches, NameId duration,
                      const VisitorList& visitors) {
  constexpr double kMaxDurationNs = 1e17;
  for (const format::HwCounterSample& launch : launches.samples) {
    for (const auto& [metric, ns] : launch.values) {
      if (metric != duration || ns < 0 || ns > kMaxDurationNs) continue;
      const format::Total total = {.kind = format::Total::Kind::kKernel,
                                   .name = launch.kernel,
                                   .count = 1,
                                   .total_ns = std::llround(ns),
                                   .min_ns = std::llround(ns),
                                   .max_ns = std::llround(ns)};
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
      [](absl::string_view line) { return ParseHeader(line).has_value(); });
}

ProcessSources Open(const OpenContext& opening) {
  ReadAhead input(opening);
  TableReader reader(opening.names);
  input.ForEachLine([&](absl::string_view line) { reader.ParseLine(line); });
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
    const auto shared = std::make_shared<Launches>(std::move(launches));
    sources.push_back({shared->summary.process,
                       {},
                       [shared, duration](const VisitorList& visitors) {
                         DispatchLaunches(*shared, duration, visitors);
                         return shared->summary;
                       }});
  }
  return sources;
}

bool IsReport(const std::string& path, absl::string_view start) {
  return absl::EndsWith(path, ".ncu-rep") && absl::StartsWith(start, "NVR");
}

ProcessSources RefuseReport(const OpenContext& /*opening*/) {
  return absl::InvalidArgumentError(
      "it is an Nsight Compute report; convert it with: ncu --import FILE "
      "--csv --page raw");
}

}  // namespace gpuprof::reader::ncu
