// Imports the JSON of rocprofv3. Its records refer to tables of agents, kernels
// and strings, which can come in any order, so they are resolved at the end.
#include <deque>
#include <utility>

#include "absl/strings/match.h"
#include "reader/import/chrome/json_scanner.h"
#include "reader/import/rocprof/formats.h"
#include "reader/import/rocprof/trace_builder.h"

namespace gpuprof::reader::rocprof {
namespace {

constexpr absl::string_view kRootKey = "rocprofiler-sdk-tool";

// Any element of "buffer_records".
struct Record {
  enum class Table { kKernels, kCopies, kRegions };

  Table table;
  // Indices into the kinds of "strings", and into that kind's operations.
  uint64_t kind = 0;
  uint64_t operation = 0;
  uint32_t tid = 0;
  uint64_t kernel_id = 0;
  Dispatch dispatch;  // It has the times and the stream of any record.
  uint64_t source_agent = 0;
  std::optional<uint64_t> bytes;
};

// Reads the object of one process.
class ProcessParser {
 public:
  ProcessParser(chrome::JsonScanner& json, NameTable& names)
      : json_(json), builder_(names) {}

  TraceBuilder Read() && {
    json_.ReadObject([this](absl::string_view key) { ReadMember(key); });
    for (const Record& record : records_) Add(record);
    builder_.summary().damage = json_.status();
    return std::move(builder_);
  }

 private:
  struct Kind {
    std::string name;
    std::vector<std::string> operations;
  };
  struct Symbol {
    std::string name;
    uint32_t vector_registers = 0;
  };

  // Calls on_member(key) with a key that stays valid, and skips the value if
  // that returns false.
  void ReadFields(auto on_member) {
    json_.ReadObject([&](absl::string_view key) {
      if (!on_member(std::string(key))) json_.Skip();
    });
  }
  // Each of these reads a value, and returns true.
  template <typename Number>
  bool Read(Number& number) {
    number = static_cast<Number>(json_.ReadInt().value_or(0));
    return true;
  }
  template <typename Number>
  bool Read(std::optional<Number>& number) {
    number = json_.ReadInt();
    return true;
  }
  bool Read(std::string& text) {
    json_.ReadText(text);
    return true;
  }
  bool Read(std::array<uint32_t, 3>& size) {
    ReadFields([&](const std::string& key) {
      return (key == "x" || key == "y" || key == "z") &&
             Read(size[key[0] - 'x']);
    });
    return true;
  }
  // Reads the one wanted member of an object such as {"handle": 7}.
  bool ReadInner(absl::string_view name, auto& value) {
    ReadFields(
        [&](const std::string& key) { return key == name && Read(value); });
    return true;
  }
  bool ReadEach(auto read_element) {
    json_.ReadArray(read_element);
    return true;
  }

  void ReadMember(absl::string_view key) {
    if (key == "metadata") {
      format::Process& process = builder_.summary().process;
      ReadFields([&](const std::string& name) {
        return (name == "pid" && Read(process.pid)) ||
               (name == "node" && ReadInner("hostname", process.host));
      });
    } else if (key == "agents") {
      ReadEach([this] { ReadAgent(); });
    } else if (key == "kernel_symbols") {
      ReadEach([this] { ReadSymbol(); });
    } else if (key == "strings") {
      ReadFields([this](const std::string& name) {
        return (name == "buffer_records" && ReadEach([this] { ReadKind(); })) ||
               (name == "marker_api" && ReadEach([this] { ReadMessage(); }));
      });
    } else if (key == "buffer_records") {
      ReadFields([this](const std::string& name) { return ReadTable(name); });
    } else {
      json_.Skip();
    }
  }

  void ReadAgent() {
    constexpr int kGpu = 2;  // ROCPROFILER_AGENT_TYPE_GPU
    Agent agent;
    int type = 0;
    ReadFields([&](const std::string& key) {
      return (key == "id" && ReadInner("handle", agent.id)) ||
             (key == "type" && Read(type)) ||
             (key == "product_name" && Read(agent.name)) ||
             (key == "cu_count" && Read(agent.compute_units)) ||
             (key == "wave_front_size" && Read(agent.wavefront_size));
    });
    agent.is_gpu = type == kGpu;
    builder_.AddAgent(agent);
  }

  void ReadSymbol() {
    uint64_t id = 0;
    Symbol symbol;
    std::string mangled;
    ReadFields([&](const std::string& key) {
      return (key == "kernel_id" && Read(id)) ||
             (key == "kernel_name" && Read(mangled)) ||
             (key == "formatted_kernel_name" && Read(symbol.name)) ||
             (key == "arch_vgpr_count" && Read(symbol.vector_registers));
    });
    if (symbol.name.empty()) symbol.name = mangled;
    symbols_[id] = std::move(symbol);
  }

  void ReadKind() {
    Kind& kind = kinds_.emplace_back();
    ReadFields([&](const std::string& key) {
      return (key == "kind" && Read(kind.name)) ||
             (key == "operations" &&
              ReadEach([&] { Read(kind.operations.emplace_back()); }));
    });
  }

  void ReadMessage() {
    int64_t correlation = 0;
    std::string text;
    ReadFields([&](const std::string& key) {
      return (key == "key" && Read(correlation)) ||
             (key == "value" && Read(text));
    });
    messages_[correlation] = std::move(text);
  }

  bool ReadTable(absl::string_view name) {
    using enum Record::Table;
    Record::Table table = kRegions;
    if (name == "kernel_dispatch") {
      table = kKernels;
    } else if (name == "memory_copy") {
      table = kCopies;
    } else if (name != "hip_api" && name != "marker_api" &&
               name != "rccl_api") {
      return false;
    }
    return ReadEach([&] {
      Record record = {table};
      ReadFields(
          [&](const std::string& key) { return ReadField(key, record); });
      if (json_.ok()) records_.push_back(record);
    });
  }

  bool ReadField(const std::string& key, Record& record) {
    Dispatch& dispatch = record.dispatch;
    if (key == "start_timestamp") return Read(dispatch.times.start_ns);
    if (key == "end_timestamp") return Read(dispatch.times.end_ns);
    if (key == "correlation_id") {
      return ReadInner("internal", dispatch.times.correlation);
    }
    if (key == "kind") return Read(record.kind);
    if (key == "operation") return Read(record.operation);
    if (key == "thread_id") return Read(record.tid);
    if (key == "stream_id") return ReadInner("handle", dispatch.stream);
    if (key == "src_agent_id") return ReadInner("handle", record.source_agent);
    if (key == "dst_agent_id") return ReadInner("handle", dispatch.agent);
    if (key == "bytes") return Read(record.bytes);
    if (key != "dispatch_info") return false;
    ReadFields([&](const std::string& name) {
      return (name == "agent_id" && ReadInner("handle", dispatch.agent)) ||
             (name == "queue_id" && ReadInner("handle", dispatch.queue)) ||
             (name == "kernel_id" && Read(record.kernel_id)) ||
             (name == "private_segment_size" && Read(dispatch.scratch_bytes)) ||
             (name == "group_segment_size" && Read(dispatch.lds_bytes)) ||
             (name == "workgroup_size" && Read(dispatch.workgroup)) ||
             (name == "grid_size" && Read(dispatch.grid));
    });
    return true;
  }

  void Add(const Record& record) {
    Dispatch dispatch = record.dispatch;
    if (record.table == Record::Table::kKernels) {
      const Symbol& symbol = symbols_[record.kernel_id];
      dispatch.vector_registers = symbol.vector_registers;
      return builder_.AddDispatch(dispatch, symbol.name);
    }
    if (record.kind >= kinds_.size() ||
        record.operation >= kinds_[record.kind].operations.size()) {
      ++builder_.summary().unread_events;
      return;
    }
    const Kind& kind = kinds_[record.kind];
    absl::string_view name = kind.operations[record.operation];
    if (record.table == Record::Table::kCopies) {
      return builder_.AddCopy({dispatch.times, record.source_agent,
                               dispatch.agent, dispatch.stream, record.bytes},
                              name);
    }
    const auto message = messages_.find(dispatch.times.correlation);
    if (message != messages_.end() && absl::StartsWith(kind.name, "MARKER")) {
      name = message->second;
    }
    builder_.AddRegion(dispatch.times, kind.name, name, record.tid);
  }

  chrome::JsonScanner& json_;
  TraceBuilder builder_;
  std::vector<Kind> kinds_;
  absl::flat_hash_map<uint64_t, Symbol> symbols_;       // By kernel id.
  absl::flat_hash_map<int64_t, std::string> messages_;  // By correlation id.
  std::deque<Record> records_;
};

}  // namespace

bool MayBeJson(const std::string& /*path*/, absl::string_view start) {
  constexpr size_t kStartBytes = 256;
  return absl::StrContains(start.substr(0, kStartBytes),
                           "\"rocprofiler-sdk-tool\"");
}

ProcessSources OpenJson(const OpenContext& context) {
  chrome::JsonScanner json(context);
  std::vector<ProcessSource> sources;
  json.ReadObject([&](absl::string_view key) {
    if (key != kRootKey) return json.Skip();
    json.ReadArray([&] {
      TraceBuilder builder = ProcessParser(json, context.names).Read();
      if (!builder.empty()) {
        sources.push_back(std::move(builder).Finish(context));
      }
    });
  });
  if (!sources.empty()) return sources;
  if (!json.ok()) return json.status();
  return absl::InvalidArgumentError(
      "the rocprofv3 file has no kernels, copies or calls");
}

}  // namespace gpuprof::reader::rocprof
