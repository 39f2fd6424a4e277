// Imports the CSV files of rocprofv3. Columns are found by their headings,
// which differ between versions, and the headings say what kind of table it is.
#include <filesystem>
#include <initializer_list>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/rocprof/formats.h"
#include "reader/import/rocprof/trace_builder.h"
#include "reader/import/text/cells.h"
#include "reader/import/text/parse.h"
#include "reader/io/read_ahead.h"

namespace gpuprof::reader::rocprof {
namespace {

// The agents come first, because the other tables refer to them.
constexpr absl::string_view kCsvEndings[] = {
    "agent_info.csv",    "kernel_trace.csv",     "memory_copy_trace.csv",
    "hip_api_trace.csv", "marker_api_trace.csv", "rccl_api_trace.csv",
    "hsa_api_trace.csv"};
// The files with more detail come first.
constexpr absl::string_view kResultEndings[] = {"results.db", "results.json"};

// Returns the file, which may be compressed, or an empty string.
std::string FindFile(absl::string_view prefix, absl::string_view ending) {
  for (const char* compression : {"", ".gz", ".zst"}) {
    std::error_code ignored;
    std::string path = absl::StrCat(prefix, ending, compression);
    if (std::filesystem::is_regular_file(path, ignored)) return path;
  }
  return "";
}

absl::string_view WithoutCompression(absl::string_view path) {
  return absl::StripSuffix(absl::StripSuffix(path, ".gz"), ".zst");
}

// All numbers are integers, so any punctuation in one separates thousands,
// unless the number has an exponent or ends as "12.0" does.
std::optional<int64_t> ParseGrouped(absl::string_view cell) {
  const size_t last = cell.find_last_not_of("0123456789");
  if (last == absl::string_view::npos || cell.size() - last != 4) {
    return ParseInteger(cell);
  }
  return ParseInteger(absl::StrReplaceAll(
      cell, {{",", ""}, {".", ""}, {" ", ""}, {"\u00A0", ""}, {"\u202F", ""}}));
}

class Table {
 public:
  enum class Kind { kUnknown, kAgents, kKernels, kCopies, kRegions };

  explicit Table(absl::string_view header)
      : separator_(DetectSeparator(header)) {
    const Cells headings = SplitCells(header, separator_);
    width_ = headings.size();
    for (size_t i = 0; i < width_; ++i) {
      columns_.try_emplace(absl::AsciiStrToLower(headings[i]), i);
    }
    if (Has({"node_id", "agent_type"})) kind_ = Kind::kAgents;
    if (!Has({"correlation_id", "start_timestamp", "end_timestamp"})) return;
    // The table of counters repeats a dispatch for each counter.
    if (Has({"kernel_name"}) && !Has({"counter_name"})) kind_ = Kind::kKernels;
    if (Has({"direction"})) kind_ = Kind::kCopies;
    if (Has({"domain", "function"})) kind_ = Kind::kRegions;
  }

  [[nodiscard]] Kind kind() const { return kind_; }
  // Whether a spreadsheet has rounded a time, as in 3.42331E+14.
  [[nodiscard]] bool has_rounded_times() const { return has_rounded_times_; }

  void AddRow(absl::string_view line, TraceBuilder& out) {
    row_ = SplitCells(line, separator_);
    if (absl::c_all_of(row_, [](const auto& cell) { return cell.empty(); })) {
      return;
    }
    // A row that was cut off then has no times, and counts as invalid.
    if (row_.size() < width_ || HasOpenQuote(line)) row_.clear();
    // A row of totals has no kind.
    if (!row_.empty() && Has({"kind"}) &&
        !absl::StrContains(Text("kind"), "_")) {
      return;
    }
    if (kind_ == Kind::kAgents) AddAgent(out);
    if (kind_ == Kind::kKernels) AddKernel(out);
    if (kind_ == Kind::kCopies) {
      out.AddCopy({ReadTimes(), AgentIn("source_agent_id"),
                   AgentIn("destination_agent_id"), Number("stream_id")},
                  Text("direction"));
    }
    if (kind_ == Kind::kRegions) {
      if (!row_.empty()) out.summary().process.pid = Number("process_id");
      out.AddRegion(ReadTimes(), row_.empty() ? "HIP_" : Text("domain"),
                    Text("function"), Number("thread_id"));
    }
  }

 private:
  [[nodiscard]] bool Has(std::initializer_list<absl::string_view> keys) const {
    return absl::c_all_of(keys,
                          [&](auto key) { return columns_.contains(key); });
  }
  [[nodiscard]] absl::string_view Text(absl::string_view key) const {
    const auto found = columns_.find(key);
    if (found == columns_.end() || found->second >= row_.size()) return "";
    return row_[found->second];
  }
  [[nodiscard]] uint32_t Number(absl::string_view key) const {
    return ParseGrouped(Text(key)).value_or(0);
  }
  // Parses "Agent 3" or "3".
  [[nodiscard]] uint64_t AgentIn(absl::string_view key) const {
    const absl::string_view text = Text(key);
    return ParseInteger(text.substr(text.rfind(' ') + 1)).value_or(0);
  }
  [[nodiscard]] std::array<uint32_t, 3> Dim3(absl::string_view key) const {
    return {Number(absl::StrCat(key, "_x")), Number(absl::StrCat(key, "_y")),
            Number(absl::StrCat(key, "_z"))};
  }
  Times ReadTimes() {
    const absl::string_view start = Text("start_timestamp");
    const std::optional<int64_t> start_ns = ParseGrouped(start);
    // An exact time has all its digits before the exponent, and a point.
    const size_t exponent = start.find_first_of("Ee");
    has_rounded_times_ |= start_ns && exponent != absl::string_view::npos &&
                          exponent <= absl::AlphaNum(*start_ns).size();
    return {start_ns, ParseGrouped(Text("end_timestamp")),
            ParseGrouped(Text("correlation_id")).value_or(0)};
  }

  void AddAgent(TraceBuilder& out) const {
    out.AddAgent(
        {Number(Has({"logical_node_id"}) ? "logical_node_id" : "node_id"),
         Text("agent_type") == "GPU", std::string(Text("product_name")),
         Number("cu_count"), Number("wave_front_size")});
  }
  void AddKernel(TraceBuilder& out) {
    // A version has only one of the two columns of each sum.
    out.AddDispatch(
        {.times = ReadTimes(),
         .agent = AgentIn("agent_id"),
         .queue = Number("queue_id"),
         .stream = Number("stream_id"),
         .grid = Dim3("grid_size"),
         .workgroup = Dim3("workgroup_size"),
         .lds_bytes = Number("lds_block_size") + Number("group_segment_size"),
         .scratch_bytes =
             Number("scratch_size") + Number("private_segment_size"),
         .vector_registers = Number("vgpr_count")},
        Text("kernel_name"));
  }

  char separator_;
  size_t width_ = 0;
  absl::flat_hash_map<std::string, size_t> columns_;  // By lower-case heading.
  Kind kind_ = Kind::kUnknown;
  Cells row_;
  bool has_rounded_times_ = false;
};

// Returns the table that `line` is the header of, if it is one.
std::optional<Table> ParseHeader(absl::string_view line) {
  constexpr size_t kMaxHeaderBytes = 4096;
  if (line.size() > kMaxHeaderBytes ||
      (!absl::StrContains(line, "_Id") && !absl::StrContains(line, "_id") &&
       !absl::StrContains(line, "_ID"))) {
    return std::nullopt;
  }
  Table table(line);
  if (table.kind() == Table::Kind::kUnknown) return std::nullopt;
  return table;
}

absl::Status ReadFile(const OpenContext& context, TraceBuilder& out) {
  ReadAhead input(context);
  std::optional<Table> table;
  input.ForEachLine([&](absl::string_view line) {
    if (table) {
      table->AddRow(line, out);
    } else {
      table = ParseHeader(line);
    }
  });
  out.summary().damage.Update(input.status());
  if (!table) {
    out.summary().warnings.push_back(absl::StrCat(
        "left out ", context.path, ": it has no header of rocprofv3"));
  } else if (table->has_rounded_times()) {
    return absl::InvalidArgumentError(
        "a spreadsheet has rounded the timestamps; read the files that "
        "rocprofv3 wrote");
  }
  return absl::OkStatus();
}

}  // namespace

std::string CsvPrefix(const std::string& path) {
  absl::string_view name = WithoutCompression(path);
  for (const absl::string_view ending : kCsvEndings) {
    if (absl::ConsumeSuffix(&name, ending)) return std::string(name);
  }
  return path;
}

bool IsCoveredByOtherFile(const std::string& path) {
  absl::string_view name = WithoutCompression(path);
  if (absl::ConsumeSuffix(&name, kResultEndings[1])) {
    return !FindFile(name, kResultEndings[0]).empty();
  }
  const std::string prefix = CsvPrefix(path);
  return prefix != path && absl::c_any_of(kResultEndings, [&](auto ending) {
           return !FindFile(prefix, ending).empty();
         });
}

bool MayBeCsv(const std::string& /*path*/, absl::string_view start) {
  constexpr size_t kStartBytes = 8192;
  return absl::c_any_of(
      absl::StrSplit(start.substr(0, kStartBytes), absl::ByAnyChar("\r\n")),
      [](absl::string_view line) { return ParseHeader(line).has_value(); });
}

ProcessSources OpenCsv(const OpenContext& context) {
  const std::string prefix = CsvPrefix(context.path);
  std::vector<std::string> paths;
  for (const absl::string_view ending : kCsvEndings) {
    std::string path = FindFile(prefix, ending);
    if (prefix != context.path && !path.empty()) paths.push_back(path);
  }
  if (paths.empty()) paths.push_back(context.path);
  TraceBuilder builder(context.names);
  for (const std::string& path : paths) {
    absl::Status status =
        ReadFile({path, context.names, context.progress}, builder);
    if (!status.ok()) return status;
  }
  if (builder.empty()) {
    return absl::InvalidArgumentError(
        "the rocprofv3 table has no kernels, copies or calls");
  }
  return std::vector{std::move(builder).Finish(context)};
}

}  // namespace gpuprof::reader::rocprof
