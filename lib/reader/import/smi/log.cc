#include "reader/import/smi/log.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reader/import/in_memory/trace.h"
#include "reader/io/read_ahead.h"
#include "reader/import/smi/rows.h"

namespace gpuprof::reader::smi {
namespace {

using RowsOfGpu = std::vector<std::pair<int64_t, Row*>>;  // With their times.

constexpr int64_t kDefaultIntervalNs = 1'000'000'000;
// A longer time between two rows is a pause in the logging.
constexpr int64_t kMaxIntervals = 10;

bool LooksLikeRow(absl::string_view line) {
  const Cells cells = SplitCells(line, SeparatorOf(line));
  return cells.size() > 1 && absl::c_any_of(cells, [](const std::string& cell) {
           const std::optional<Quantity> figure = Quantity::In(cell, true);
           return figure &&
                  (figure->unit == "mib" || absl::EndsWith(cell, " %") ||
                   absl::EndsWith(cell, " W"));
         });
}

std::vector<int64_t> GapsOf(const RowsOfGpu& rows) {
  std::vector<int64_t> gaps;
  for (size_t i = 1; i < rows.size(); ++i) {
    gaps.push_back(rows[i].first - rows[i - 1].first);
  }
  absl::c_sort(gaps);
  return gaps;
}

// nvidia-smi prints a row for each GPU, and then sleeps.
bool ComesInBursts(const std::vector<int64_t>& gaps) {
  constexpr int64_t kBurstNs = 50'000'000;
  if (gaps.size() < 3) return false;
  const int64_t short_ns = gaps[gaps.size() * 2 / 5];
  return short_ns < kBurstNs && short_ns * 5 < gaps[gaps.size() * 19 / 20];
}

// `timed` says whether the times between the rows are known.
void AddSamples(const RowsOfGpu& rows, bool timed, loaded::Trace& out) {
  std::vector<int64_t> gaps = GapsOf(rows);
  std::erase(gaps, 0);
  const int64_t usual_ns = gaps.empty() ? 0 : gaps[gaps.size() / 2];
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto [time_ns, row] = rows[i];
    const auto [before_ns, before] = rows[i == 0 ? 0 : i - 1];
    const bool follows =
        timed && (time_ns - before_ns) / kMaxIntervals <= usual_ns;
    const int64_t from_ns = follows ? before_ns : time_ns;
    const std::optional<format::Span> span =
        out.Cover(from_ns, time_ns - from_ns);
    if (!span) {
      ++out.summary.invalid_host_records;
      continue;
    }
    row->sample.span = *span;
    if (span->duration_ns > 0 && before->millijoules &&
        row->millijoules >= before->millijoules) {
      row->sample.Set(
          format::Metric::kEnergy,
          (row->millijoules.value_or(0) - *before->millijoules) / 1000);
    }
    out.telemetry.push_back(std::move(row->sample));
  }
}

absl::Status Fill(Rows& log, const LogHints& hints, loaded::Trace& out) {
  std::vector<Stamp> stamps;
  for (const Row& row : log.rows) {
    if (row.stamp) stamps.push_back(*row.stamp);
  }
  const bool stamped = stamps.size() == log.rows.size();
  const std::vector<int64_t> times = TimesOf(stamps);
  constexpr int64_t kLongestIntervalNs = int64_t{3600} * kDefaultIntervalNs;
  const int64_t interval_ns = hints.interval_ns.value_or(kDefaultIntervalNs);
  if (interval_ns <= 0 || interval_ns > kLongestIntervalNs) {
    return absl::InvalidArgumentError(
        "--interval must be above zero, and at most 1h");
  }
  std::map<uint32_t, RowsOfGpu> by_gpu;
  for (size_t i = 0; i < log.rows.size(); ++i) {
    RowsOfGpu& own = by_gpu[log.rows[i].sample.board];
    const int64_t place =
        std::min(std::ssize(own), INT64_MAX / 2 / interval_ns);
    own.emplace_back(stamped ? times[i] : place * interval_ns, &log.rows[i]);
  }
  for (auto& [index, rows] : by_gpu) {
    absl::c_stable_sort(
        rows, [](const auto& a, const auto& b) { return a.first < b.first; });
    if (stamped && !log.names_gpus() && ComesInBursts(GapsOf(rows))) {
      return absl::InvalidArgumentError(
          "its times show several GPUs, but no column tells them apart; log "
          "index or uuid too");
    }
    AddSamples(rows, stamped || hints.interval_ns, out);
    out.boards.push_back(log.boards[index]);
  }
  std::vector<std::string>& caveats = out.summary.caveats;
  if (!stamped && !hints.interval_ns) {
    caveats.emplace_back(
        "the log has no times, so its samples are placed 1 s apart and give no "
        "energy; see --interval");
  }
  if (!stamped && !log.names_gpus()) {
    caveats.emplace_back(
        "the log has neither times nor indices, and is taken to be of one GPU");
  }
  return absl::OkStatus();
}

}  // namespace

bool MayBeLog(const std::string& /*path*/, absl::string_view start) {
  constexpr size_t kMaxLines = 200;
  size_t lines = 0;
  size_t rows = 0;
  for (const absl::string_view line :
       absl::StrSplit(start.substr(0, size_t{64} << 10),
                      absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    if (Layout::OfHeader(line)) return true;
    rows += LooksLikeRow(line) ? 1 : 0;
    if (++lines == kMaxLines) break;
  }
  return rows * 10 > lines * 9;
}

ProcessSources Open(const Opening& opening) {
  std::optional<Layout> given;
  if (!opening.hints.columns.empty()) {
    absl::StatusOr<Layout> layout = Layout::OfNames(opening.hints.columns);
    if (!layout.ok()) return layout.status();
    given = *std::move(layout);
  }
  Rows log(std::move(given));
  ReadAhead input(opening);
  input.ForEachLine([&](absl::string_view line) { log.Take(line); });
  const auto refuse = absl::InvalidArgumentError;
  if (!log.has_layout()) {
    return refuse(
        "it seems to be a log of nvidia-smi without a header; give what "
        "--query-gpu had, as in --columns "
        "timestamp,utilization.gpu,memory.used");
  }
  // A few lines may be torn. Where many are, the rest is suspect too.
  if (log.invalid > 2 && log.invalid * 10 > log.rows.size()) {
    return refuse(log.first_fault);
  }
  if (log.rows.empty()) {
    if (!input.status().ok()) return input.status();
    if (log.invalid > 0) return refuse(log.first_fault);
    return refuse(log.of_instances > 0
                      ? "it has only MIG instances, which are not read"
                      : "the log has no rows");
  }
  auto trace = std::make_unique<loaded::Trace>();
  trace->summary.damage = input.status();
  trace->summary.unread_events = log.of_instances;
  if (log.has_unnamed_loss) {
    trace->summary.caveats.push_back(absl::StrCat(
        opening.path, " says that the driver lost a GPU, but not which one"));
  }
  if (log.invalid > 0) {
    trace->summary.caveats.push_back(
        absl::StrCat("of ", opening.path, ", ", log.invalid,
                     log.invalid == 1 ? " line is" : " lines are",
                     " left out: ", log.first_fault));
  }
  if (absl::Status status = Fill(log, opening.hints, *trace); !status.ok()) {
    return status;
  }
  return std::vector{loaded::SourceOf(std::move(trace), opening)};
}

}  // namespace gpuprof::reader::smi
