// replay DATABASE PID: replays one process of an Nsight Systems SQLite export
// through the simulated CUPTI while gpuprof records, so that tests can compare
// the two tools. NVTX ranges become scopes.
//
// Each host thread is replayed in real time and in its original order. API
// calls and GPU work keep their durations, and GPU work also keeps its spacing,
// to the nanosecond.
#include <sqlite3.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "gpuprof/gpuprof.hpp"
#include "sim/machine.h"

namespace {

using nvsim::Kind;
using nvsim::Record;

// One row of a table. Columns differ between versions of Nsight Systems, so an
// absent column reads as zero or empty.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) {
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      if (const unsigned char* text = sqlite3_column_text(statement, i)) {
        cells_[sqlite3_column_name(statement, i)] =
            reinterpret_cast<const char*>(text);
      }
    }
  }

  [[nodiscard]] bool Has(const std::string& column) const {
    return cells_.contains(column);
  }
  [[nodiscard]] std::string Text(const std::string& column) const {
    return Has(column) ? cells_.at(column) : "";
  }
  template <typename Number = uint32_t>
  [[nodiscard]] Number Get(const std::string& column) const {
    return Has(column) ? static_cast<Number>(std::stoll(Text(column))) : 0;
  }

 private:
  std::map<std::string, std::string> cells_;
};

// The begin or end of an NVTX range, or an API call, on a host thread.
struct HostEvent {
  // End a range, begin a range, or emit a call. ReadHost sorts in this order.
  enum Action { kLeave, kEnter, kEmit };

  uint64_t time = 0;
  Action action = kEmit;
  uint64_t end = 0;
  Record record;
};

// The host events and GPU records of one process, loaded from the database.
class Recording {
 public:
  Recording(const char* path, uint64_t pid) : pid_(pid) {
    if (sqlite3_open_v2(path, &database_, SQLITE_OPEN_READONLY, nullptr) !=
        SQLITE_OK) {
      nvsim::Violation(sqlite3_errmsg(database_));
    }
    ForEachRow("StringIds", [&](const Row& row) {
      strings_[row.Get("id")] = row.Text("value");
    });
    ReadHost();
    ReadGpu();
    sqlite3_close(database_);
  }

  // By global tid, in time order.
  std::map<uint64_t, std::vector<HostEvent>> threads;
  std::vector<Record> gpu;  // In order of end time.

 private:
  // Calls `use` with each row of `table` that belongs to this process or to no
  // process. Does nothing if the table is absent.
  void ForEachRow(const std::string& table,
                  const std::function<void(const Row&)>& use) {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(database_, ("SELECT * FROM " + table).c_str(), -1,
                       &statement, nullptr);
    while (statement != nullptr && sqlite3_step(statement) == SQLITE_ROW) {
      const Row row(statement);
      const auto owner =
          row.Get<uint64_t>(row.Has("globalPid") ? "globalPid" : "globalTid");
      // Bits 24 to 47 of a global pid or tid hold the process id.
      if (owner == 0 || (owner >> 24 & 0xFFFFFF) == pid_) use(row);
    }
    sqlite3_finalize(statement);
  }

  // Returns a record with the columns that most tables share.
  static Record Common(Kind kind, const Row& row) {
    return {.kind = kind,
            .start = row.Get<uint64_t>("start"),
            .end = row.Get<uint64_t>("end"),
            .correlation = row.Get("correlationId"),
            .device = row.Get("deviceId"),
            .context = row.Get("contextId"),
            .stream = row.Get("streamId"),
            .graph = row.Get("graphId"),
            .graph_node = row.Get<uint64_t>("graphNodeId"),
            .bytes = row.Get<uint64_t>("bytes"),
            .event = row.Get("eventId")};
  }

  void ReadHost() {
    ForEachRow("CUPTI_ACTIVITY_KIND_RUNTIME", [&](const Row& row) {
      // eventClass is 0 for a runtime call and 1 for a driver call. A higher
      // class is a second record of the same call, which Nsight Systems adds.
      if (row.Get("eventClass") > 1) return;
      Record call = Common(
          row.Get("eventClass") == 0 ? Kind::kRuntime : Kind::kDriver, row);
      call.name = strings_.at(row.Get("nameId"));
      threads[row.Get<uint64_t>("globalTid")].push_back(
          {call.start, HostEvent::kEmit, call.end, call});
    });
    ForEachRow("NVTX_EVENTS", [&](const Row& row) {
      // Nsight Systems' eventType for an NVTX push/pop range.
      constexpr uint32_t kPushPop = 59;
      if (row.Get("eventType") != kPushPop) return;
      const Record range = {.name = row.Has("text")
                                        ? row.Text("text")
                                        : strings_.at(row.Get("textId"))};
      const auto end = row.Get<uint64_t>("end");
      std::vector<HostEvent>& events = threads[row.Get<uint64_t>("globalTid")];
      events.push_back(
          {row.Get<uint64_t>("start"), HostEvent::kEnter, end, range});
      events.push_back({end, HostEvent::kLeave});
    });
    // At equal times, ranges end first, then ranges begin, then calls. The
    // event that ends later comes first, so that an outer range begins before
    // an inner one.
    for (auto& [tid, events] : threads) {
      std::stable_sort(events.begin(), events.end(),
                       [](const HostEvent& a, const HostEvent& b) {
                         return std::tie(a.time, a.action, b.end) <
                                std::tie(b.time, b.action, a.end);
                       });
    }
  }

  // Converts a row of the table of copies. copyKind 10 is a peer copy. 11 and
  // 12 are unified-memory migrations, which CUPTI numbers 1 and 2.
  static Record CopyOf(const Row& row) {
    // Nsight Systems numbers memory kinds from pageable = 0 to unknown = 7, and
    // CUPTI from unknown = 0, pageable = 1.
    const auto memory = [&](const char* column) {
      return (row.Get(column) + 1) % 8;
    };
    const uint32_t kind = row.Get("copyKind");
    Record copy = Common(kind == 10 ? Kind::kPeerMemcpy : Kind::kMemcpy, row);
    copy.subkind = kind;
    copy.source_memory = memory("srcKind");
    copy.destination_memory = memory("dstKind");
    copy.source_device = row.Get("srcDeviceId");
    copy.destination_device = row.Get("dstDeviceId");
    if (kind == 11 || kind == 12) {  // Migrations to and from the device.
      copy.kind = Kind::kUnifiedMemory;
      copy.subkind = kind - 10;
      copy.source_device = kind == 11 ? nvsim::kNone : copy.device;
      copy.destination_device = kind == 11 ? copy.device : nvsim::kNone;
      copy.address = row.Get<uint64_t>("virtualAddress");
      copy.flags = row.Get("migrationCause");
    }
    return copy;
  }

  void ReadGpu() {
    const std::string prefix = "CUPTI_ACTIVITY_KIND_";
    ForEachRow(prefix + "KERNEL", [&](const Row& row) {
      Record& kernel = gpu.emplace_back(Common(Kind::kKernel, row));
      kernel.name = strings_.at(
          row.Get(row.Has("mangledName") ? "mangledName" : "demangledName"));
      kernel.grid = {row.Get<int>("gridX"), row.Get<int>("gridY"),
                     row.Get<int>("gridZ")};
      kernel.block = {row.Get<int>("blockX"), row.Get<int>("blockY"),
                      row.Get<int>("blockZ")};
      kernel.registers = row.Get("registersPerThread");
      kernel.static_shared = row.Get<int>("staticSharedMemory");
      kernel.dynamic_shared = row.Get<int>("dynamicSharedMemory");
    });
    ForEachRow(prefix + "MEMCPY",
               [&](const Row& row) { gpu.push_back(CopyOf(row)); });
    ForEachRow(prefix + "MEMSET", [&](const Row& row) {
      gpu.push_back(Common(Kind::kMemset, row));
    });
    ForEachRow(prefix + "GRAPH_TRACE", [&](const Row& row) {
      gpu.push_back(Common(Kind::kGraph, row));
    });
    ForEachRow(prefix + "SYNCHRONIZATION", [&](const Row& row) {
      gpu.emplace_back(Common(Kind::kSynchronization, row)).subkind =
          row.Get("syncType");
    });
    std::stable_sort(
        gpu.begin(), gpu.end(),
        [](const Record& a, const Record& b) { return a.end < b.end; });
  }

  uint64_t pid_;
  sqlite3* database_ = nullptr;
  std::map<uint32_t, std::string> strings_;
};

// `shift` converts the recording's times to the simulator's clock.
void ReplayThread(const std::vector<HostEvent>& events, uint64_t shift) {
  std::vector<gpuprof_scope> open;
  for (const HostEvent& event : events) {
    nvsim::SleepUntil(event.time + shift);
    if (event.action == HostEvent::kEnter) {
      const std::string name = event.record.name.value_or("");
      open.push_back(gpuprof_scope_begin_dynamic(name.data(), name.size()));
    } else if (event.action == HostEvent::kLeave) {
      gpuprof_scope_end(open.back());
      open.pop_back();
    } else {
      Record call = event.record;
      if (call.kind == nvsim::Kind::kRuntime) {
        nvsim::GetTracer()->OnApiCall(call, /*entering=*/true, nullptr);
      }
      call.start = nvsim::Now();
      call.end = call.start + (event.end - event.time);
      nvsim::SleepUntil(call.end);
      nvsim::Emit(call);
    }
  }
}

void ReplayGpu(std::vector<Record> records, uint64_t shift) {
  for (Record& record : records) {
    record.start += shift;
    record.end += shift;
    nvsim::SleepUntil(record.end);
    nvsim::Emit(record);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: replay DATABASE PID\n");
    return 2;
  }
  const Recording recording(argv[1], std::strtoull(argv[2], nullptr, 10));
  uint64_t first = UINT64_MAX;
  for (const Record& record : recording.gpu) {
    first = std::min(first, record.start);
  }
  for (const auto& [tid, events] : recording.threads) {
    first = std::min(first, events[0].time);
  }

  gpuprof::Options options;
  options.graphs = gpuprof::Graphs::kWhole;  // As Nsight Systems records them.
  if (!gpuprof::start(options).ok()) return 1;
  nvsim::Initialise();
  const uint64_t shift = nvsim::Now() - first;
  std::vector<std::thread> replayers;
  replayers.reserve(recording.threads.size());
  for (const auto& [tid, events] : recording.threads) {
    replayers.emplace_back(ReplayThread, std::cref(events), shift);
  }
  ReplayGpu(recording.gpu, shift);
  for (std::thread& replayer : replayers) replayer.join();
  return gpuprof::stop().ok() ? 0 : 1;
}
