// Imports rocpd, the SQLite database of rocprofv3. Each process has its own set
// of tables, whose names end in its UUID. The file's views are not used,
// because they would run queries that the file defines.
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/import/chrome/json_scanner.h"
#include "reader/import/rocprof/formats.h"
#include "reader/import/rocprof/trace_builder.h"

namespace gpuprof::reader::rocprof {
namespace {

using sqlite::Cursor;

// Returns the endings of the tables' names, one for each process.
std::set<std::string> FindSuffixes(const sqlite::Database& database) {
  std::set<std::string> suffixes;
  for (absl::string_view table : database.tables()) {
    // The name becomes a part of queries.
    if (absl::ConsumePrefix(&table, "rocpd_kernel_dispatch") &&
        absl::c_all_of(
            table, [](char c) { return absl::ascii_isalnum(c) || c == '_'; })) {
      suffixes.emplace(table);
    }
  }
  return suffixes;
}

// Returns a member of the JSON object in the column "extdata".
std::string ExtraValue(const Cursor& row, absl::string_view name) {
  std::string value;
  chrome::JsonScanner json(row.Text("extdata"));
  json.ReadObject([&](absl::string_view key) {
    key == name ? json.ReadText(value) : json.Skip();
  });
  return value;
}

class ProcessReader {
 public:
  ProcessReader(sqlite::Database& database, std::string suffix,
                NameTable& names)
      : database_(database), suffix_(std::move(suffix)), builder_(names) {}

  TraceBuilder Read() && {
    ForEachRow("string", [this](const Cursor& row) {
      strings_[Id(row, "id")] = std::string(row.Text("string"));
    });
    ForEachRow("event", [this](const Cursor& row) {
      events_[Id(row, "id")] = {Id(row, "stack_id"), Id(row, "category_id"),
                                ExtraValue(row, "message")};
    });
    ReadProcess();
    ReadKernels();
    ForEachRow("memory_copy", [this](const Cursor& row) {
      builder_.AddCopy({ReadTimes(row), row.Get<uint64_t>("src_agent_id"),
                        row.Get<uint64_t>("dst_agent_id"), row.Get("stream_id"),
                        row.TryGet("size")},
                       strings_[Id(row, "name_id")]);
    });
    ForEachRow("region", [this](const Cursor& row) {
      AddRegion(row, ReadTimes(row), Id(row, "name_id"), row.Get("tid"));
    });
    ReadMarks();
    builder_.summary().damage = database_.status();
    return std::move(builder_);
  }

 private:
  struct Event {
    int64_t correlation = 0;  // The column "stack_id", not "correlation_id".
    int64_t category = 0;     // The id of a string.
    std::string message;      // Of ROCTx.
  };

  static int64_t Id(const Cursor& row, absl::string_view column) {
    return row.Get<int64_t>(column, -1);
  }
  static std::array<uint32_t, 3> Dim3(const Cursor& row, const char* x,
                                      const char* y, const char* z) {
    return {row.Get(x), row.Get(y), row.Get(z)};
  }

  void ForEachRow(absl::string_view table, auto visit) {
    for (Cursor row = database_.Select(absl::StrCat("rocpd_", table, suffix_));
         !row.done(); row.Next()) {
      visit(row);
    }
  }

  Times ReadTimes(const Cursor& row) {
    return {row.TryGet("start"), row.TryGet("end"),
            events_[Id(row, "event_id")].correlation};
  }

  void AddRegion(const Cursor& row, const Times& times, int64_t name,
                 uint32_t tid) {
    const Event& event = events_[Id(row, "event_id")];
    // Copied, because the second lookup can move the first string.
    const std::string domain = strings_[event.category];
    builder_.AddRegion(times, domain,
                       event.message.empty() ? strings_[name] : event.message,
                       tid);
  }

  void ReadProcess() {
    format::Process& process = builder_.summary().process;
    ForEachRow("info_node", [&](const Cursor& row) {
      process.host = std::string(row.Text("hostname"));
    });
    ForEachRow("info_process", [&](const Cursor& row) {
      process.pid = row.Get("pid");
      const absl::string_view command = row.Text("command");
      const absl::string_view path = command.substr(0, command.find(' '));
      process.program = std::string(path.substr(path.rfind('/') + 1));
    });
    ForEachRow("info_agent", [this](const Cursor& row) {
      builder_.AddAgent(
          {row.Get<uint64_t>("id"), row.Text("type") == "GPU",
           std::string(row.Text("product_name")),
           static_cast<uint32_t>(
               ParseInteger(ExtraValue(row, "cu_count")).value_or(0))});
    });
  }

  void ReadKernels() {
    // The name and the number of vector registers, by kernel id.
    absl::flat_hash_map<int64_t, std::pair<std::string, uint32_t>> symbols;
    ForEachRow("info_kernel_symbol", [&](const Cursor& row) {
      const bool has_name = !row.Text("display_name").empty();
      symbols[Id(row, "id")] = {
          std::string(row.Text(has_name ? "display_name" : "kernel_name")),
          row.Get("arch_vgpr_count")};
    });
    ForEachRow("kernel_dispatch", [&](const Cursor& row) {
      const auto& [name, registers] = symbols[Id(row, "kernel_id")];
      builder_.AddDispatch(
          {.times = ReadTimes(row),
           .agent = row.Get<uint64_t>("agent_id"),
           .queue = row.Get("queue_id"),
           .stream = row.Get("stream_id"),
           .grid = Dim3(row, "grid_size_x", "grid_size_y", "grid_size_z"),
           .workgroup = Dim3(row, "workgroup_size_x", "workgroup_size_y",
                             "workgroup_size_z"),
           .lds_bytes = row.Get("group_segment_size"),
           .scratch_bytes = row.Get("private_segment_size"),
           .vector_registers = registers},
          name);
    });
  }

  // A region without a duration, such as roctxMark, is a sample on a track.
  void ReadMarks() {
    absl::flat_hash_map<int64_t, std::pair<int64_t, uint32_t>> tracks;
    ForEachRow("track", [&](const Cursor& row) {
      tracks[Id(row, "id")] = {Id(row, "name_id"), row.Get("tid")};
    });
    ForEachRow("sample", [&](const Cursor& row) {
      const auto [name, tid] = tracks[Id(row, "track_id")];
      AddRegion(row, {row.TryGet("timestamp"), row.TryGet("timestamp")}, name,
                tid);
    });
  }

  sqlite::Database& database_;
  std::string suffix_;
  TraceBuilder builder_;
  absl::flat_hash_map<int64_t, std::string> strings_;
  absl::flat_hash_map<int64_t, Event> events_;
};

}  // namespace

bool IsRocpd(const sqlite::Database& database) {
  return !FindSuffixes(database).empty();
}

ProcessSources OpenRocpd(sqlite::Database& database,
                         const OpenContext& context) {
  std::vector<ProcessSource> sources;
  for (const std::string& suffix : FindSuffixes(database)) {
    TraceBuilder builder =
        ProcessReader(database, suffix, context.names).Read();
    if (!builder.empty()) sources.push_back(std::move(builder).Finish(context));
  }
  if (!sources.empty()) return sources;
  if (!database.status().ok()) return database.status();
  return absl::InvalidArgumentError(
      "the rocpd database has no kernels, copies or calls");
}

}  // namespace gpuprof::reader::rocprof
