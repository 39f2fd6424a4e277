// Parses the lines of an nvidia-smi or dcgmi log into telemetry samples, one
// for each row, and assigns each sample to a GPU. It also handles repeated
// headers, malformed lines and the driver's messages about a lost GPU.
#include "reader/import/smi/log_parser.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::smi {
namespace {

using format::kNoId;
using format::Metric;

constexpr int64_t kMaxGpus = 4096;

// Several columns may give the same throttling flag. `share` is the fraction of
// the time in which one column says that the flag `metric` was set. `sample`
// keeps the largest share.
void SetFlag(format::Sample& sample, Metric metric, double share) {
  for (format::Sample::Value& value : sample.values) {
    if (value.metric != metric) continue;
    value.number = std::max(value.number, share);
    return;
  }
  sample.Set(metric, share);
}

// Stores a numeric cell in `row`. Returns false if the cell is invalid.
bool ReadMetric(const Column& column, absl::string_view cell, Row& row) {
  const std::optional<double> number = column.ParseValue(cell);
  if (!number) return false;
  if (column.role == Column::kEnergyCounter) {
    row.millijoules = number;
  } else if (column.role == Column::kThrottleMask) {
    format::Sample reasons;
    reasons.SetThrottling(static_cast<uint64_t>(*number));
    for (const auto& value : reasons.values) {
      SetFlag(row.sample, value.metric, value.number);
    }
  } else if (column.role == Column::kFlag) {
    SetFlag(row.sample, column.metric, *number);
    SetFlag(row.sample, Metric::kThrottled, *number);
  } else {
    row.sample.Set(column.metric, *number);
  }
  return true;
}

bool SaysGpuIsLost(absl::string_view cell) {
  return absl::StrContains(cell, "GPU is lost") ||
         absl::StrContains(cell, "GPU requires reset");
}

// Stores a cell that describes the GPU in `gpu`. Returns false for an invalid
// index.
bool ReadIdentity(Column::Role role, absl::string_view cell,
                  format::PhysicalGpu& gpu) {
  if (role == Column::kUuid) gpu.uuid = std::string(cell);
  if (role == Column::kBusId) gpu.bus_id = std::string(cell);
  if (role == Column::kName) gpu.name = std::string(cell);
  if (role == Column::kDriver) gpu.driver = std::string(cell);
  if (role > Column::kEntity) return true;
  const std::optional<int64_t> index =
      ParseInteger(absl::StripPrefix(cell, "GPU "));
  gpu.index = static_cast<uint32_t>(index.value_or(0));
  return index >= 0 && index < kMaxGpus;
}

}  // namespace

Cells LogParser::SplitRow(absl::string_view line) const {
  const Layout& layout = layout_.value();
  Cells cells = SplitCells(
      line, layout.separator != 0 ? layout.separator : DetectSeparator(line));
  if (layout.is_aligned) std::erase(cells, "");
  const size_t width = layout.columns.size();
  // Rejoin DCGM's entity, such as "GPU 0", if it was split at its space.
  if (layout.Has(Column::kEntity) && cells.size() > 1 &&
      absl::StartsWith(cells[0], "GPU") && !absl::StrContains(cells[0], ' ')) {
    absl::StrAppend(cells.data(), " ", cells[1]);
    cells.erase(cells.begin() + 1);
  }
  while (cells.size() > width && cells.back().empty()) cells.pop_back();
  return cells;
}

void LogParser::ParseLine(absl::string_view line) {
  if (absl::StripAsciiWhitespace(line).empty()) return;
  const size_t first = line.find_first_not_of(" \t\",;");
  if (first == absl::string_view::npos) return;
  if (!absl::ascii_isdigit(line[first])) {
    if (std::optional<Layout> header = Layout::FromHeader(line)) {
      layout_ = std::move(header);
      return;
    }
  }
  if (ParseLostGpu(line)) return;
  // Skip rows of units, titles and the like.
  if (!layout_ || line[first] == '#' ||
      !absl::c_any_of(line, absl::ascii_isdigit)) {
    return;
  }
  const Cells cells = SplitRow(line);
  // In a dcgmi log, "ID" begins the header's second line, and an entity that
  // starts with "GPU-" is a MIG instance.
  if (layout_->Has(Column::kEntity) && !cells.empty()) {
    if (absl::EqualsIgnoreCase(cells[0], "ID")) return;
    if (absl::StartsWith(cells[0], "GPU-")) {
      ++mig_rows;
      return;
    }
  }
  const absl::Status status = AddRow(cells);
  if (status.ok()) return;
  if (invalid_lines++ == 0) {
    constexpr size_t kMaxQuotedBytes = 60;
    first_error = absl::StrCat(
        "the line \"",
        absl::StripAsciiWhitespace(line).substr(0, kMaxQuotedBytes), "\" ",
        status.message());
  }
}

// nvidia-smi's error message names the GPU as "GPU1: 0000:41:00.0:", or in old
// drivers by its bus id alone.
bool LogParser::ParseLostGpu(absl::string_view line) {
  // A spreadsheet may have put quotes or separators before the message.
  constexpr absl::string_view kMessage =
      "Unable to determine the device handle for GPU";
  const size_t start = line.find(kMessage);
  if (start == absl::string_view::npos) return false;
  line.remove_prefix(start + kMessage.size());
  std::optional<int64_t> index;
  if (line.find(": ") < line.find('.')) {
    index = ParseInteger(line.substr(0, line.find(':')));
  }
  for (const auto& [number, gpu] : gpus) {
    // Skip the PCI domain, which has more leading zeros in the log's column
    // than in the message.
    const absl::string_view bus =
        absl::ClippedSubstr(gpu.bus_id, gpu.bus_id.find(':'));
    if (!bus.empty() && absl::StrContains(line, bus)) index = number;
  }
  if (!index || *index < 0 || *index >= kMaxGpus || !has_gpu_ids_) {
    has_unknown_lost_gpu = true;
    return true;
  }
  Row row = {.timestamp = rows.back().timestamp};
  row.sample.gpu_index = *index;
  row.sample.Set(Metric::kLost, 1);
  gpus.try_emplace(*index, format::PhysicalGpu{.index = row.sample.gpu_index});
  rows.push_back(std::move(row));
  return true;
}

absl::Status LogParser::AddRow(const Cells& cells) {
  const std::vector<Column>& columns = layout_.value().columns;
  if (cells.size() != columns.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "has ", cells.size(), " cells for ", columns.size(), " columns"));
  }
  // If the last cell lacks the unit that it had in the previous row, the line
  // was truncated, possibly within the number.
  const bool has_unit =
      !cells.back().empty() && !absl::ascii_isdigit(cells.back().back());
  if (columns.back().role == Column::kValue && !IsMissing(cells.back()) &&
      std::exchange(last_had_unit_, has_unit) && !has_unit) {
    return absl::InvalidArgumentError("is truncated");
  }
  Row row;
  format::PhysicalGpu gpu = {.index = kNoId};
  std::string date;
  for (size_t i = 0; i < cells.size(); ++i) {
    const Column::Role role = columns[i].role;
    const std::string& cell = cells[i];
    bool ok = true;
    if (role == Column::kDate) {
      date = cell + " ";
    } else if (role == Column::kTime) {
      row.timestamp = Timestamp::Parse(date + cell);
      ok = row.timestamp.has_value();
    } else if (role == Column::kIndex || role == Column::kEntity) {
      ok = ReadIdentity(role, cell, gpu);
    } else if (role != Column::kOther && !IsMissing(cell)) {
      ok = role < Column::kDate ? ReadMetric(columns[i], cell, row)
                                : ReadIdentity(role, cell, gpu);
    }
    if (!ok) {
      return absl::InvalidArgumentError(absl::StrCat(
          "has \"", cell.substr(0, 40), "\" for ", columns[i].heading));
    }
  }
  // Without a utilization column, use DCGM's graphics engine activity.
  if (const auto active = row.sample[Metric::kGraphicsActive];
      active && !row.sample[Metric::kUtilization]) {
    row.sample.Set(Metric::kUtilization, *active);
  }
  if (absl::c_any_of(cells, SaysGpuIsLost)) row.sample.Set(Metric::kLost, 1);
  absl::Status status = AssignGpu(std::move(gpu), row);
  if (status.ok()) rows.push_back(std::move(row));
  return status;
}

absl::Status LogParser::AssignGpu(format::PhysicalGpu gpu, Row& row) {
  has_gpu_ids_ |=
      gpu.index != kNoId || !gpu.uuid.empty() || !gpu.bus_id.empty();
  if (gpu.index == kNoId) {
    // nvidia-smi lists the GPUs in index order, so number them as they appear.
    const std::string key =
        absl::StrCat(gpu.uuid, " ", gpu.bus_id, " ", gpu.name);
    if (std::ssize(indices_) == kMaxGpus && !indices_.contains(key)) {
      return absl::InvalidArgumentError("exceeds the limit of 4,096 GPUs");
    }
    gpu.index = indices_.try_emplace(key, indices_.size()).first->second;
  }
  row.sample.gpu_index = gpu.index;
  gpus.try_emplace(gpu.index, std::move(gpu));
  return absl::OkStatus();
}

}  // namespace gpuprof::reader::smi
