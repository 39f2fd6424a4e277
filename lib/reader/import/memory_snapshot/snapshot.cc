// A snapshot lists the segments that the allocator holds at the end, with their
// blocks, and the latest events. Undoing those events gives the state at which
// the history begins. All sizes are those requested, as in the events.
#include "reader/import/memory_snapshot/snapshot.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/import/in_memory/trace.h"
#include "reader/import/pickle/pickle.h"
#include "reader/io/decompressing_input.h"

namespace gpuprof::reader::memory_snapshot {
namespace {

using format::kNoId;
using pickle::Values;
using Id = Values::Id;

constexpr size_t kMaxSnapshotBytes = size_t{1} << 30;
// Of blocks and events together. A pickle can repeat a list at no cost.
constexpr size_t kMaxItems = size_t{1} << 23;
// A snapshot names no threads.
constexpr uint32_t kThread = 1;

struct Block {
  uint64_t bytes = 0;
  NameId line = kNoId;
};

struct Event {
  enum class Action {
    kOther,
    kAllocate,
    kFree,
    kReserve,
    kRelease,
    kOutOfMemory
  };

  Action action = Action::kOther;
  int64_t time_ns = 0;
  uint64_t address = 0;
  Block block;
};

Event::Action ParseAction(absl::string_view text) {
  using enum Event::Action;
  if (text == "alloc") return kAllocate;
  if (text == "free_completed" || text == "free") return kFree;
  if (text == "segment_alloc" || text == "segment_map") return kReserve;
  if (text == "segment_free" || text == "segment_unmap") return kRelease;
  return text == "oom" ? kOutOfMemory : kOther;
}

// What the snapshot says of one GPU.
struct Gpu {
  std::map<uint64_t, Block> blocks;  // The live ones, by address.
  uint64_t reserved_bytes = 0;
  // In the free blocks of segments that also hold a live block.
  uint64_t split_bytes = 0;
  uint64_t largest_free_bytes = 0;
  std::vector<Event> events;

  // Turns `blocks` and `reserved_bytes` into those before the first event.
  void UndoEvents(NameId unknown_line) {
    using enum Event::Action;
    for (size_t i = events.size(); i-- > 0;) {
      const Event& event = events[i];
      const uint64_t bytes = event.block.bytes;
      if (event.action == kAllocate) blocks.erase(event.address);
      if (event.action == kFree) blocks[event.address] = {bytes, unknown_line};
      if (event.action == kReserve) {
        reserved_bytes -= std::min(reserved_bytes, bytes);
      }
      if (event.action == kRelease) reserved_bytes += bytes;
    }
  }
};

class Importer {
 public:
  Importer(const Values& values, NameTable& names, in_memory::Trace& out)
      : values_(values),
        names_(names),
        out_(out),
        no_frame_(names.Intern("(no Python frame)")),
        before_history_(names.Intern("(allocated before the history began)")) {}

  absl::Status Run() {
    for (const Id segment : ListIn(values_.root, "segments")) {
      ReadSegment(segment);
    }
    uint32_t device = 0;
    for (const Id events : ListIn(values_.root, "device_traces")) {
      for (const Id event : Limited(values_.List(events))) {
        ReadEvent(event, gpus_[device]);
      }
      ++device;
    }
    if (items_ > kMaxItems) {
      return absl::ResourceExhaustedError(
          "the snapshot has more than 8 million blocks and events");
    }
    if (gpus_.empty()) {
      return absl::InvalidArgumentError("the snapshot has no GPU memory");
    }
    if (out_.empty()) out_.Include(0, 0);
    out_.thread_names[kThread] = "";
    for (auto& [id, gpu] : gpus_) {
      AddFinalState(id, gpu);
      AddAllocations(id, gpu);
    }
    return absl::OkStatus();
  }

 private:
  absl::Span<const Id> Limited(absl::Span<const Id> list) {
    items_ += list.size();
    return items_ > kMaxItems ? absl::Span<const Id>() : list;
  }
  absl::Span<const Id> ListIn(Id record, absl::string_view key) {
    return Limited(values_.List(values_.Field(record, key)));
  }
  [[nodiscard]] absl::string_view TextIn(Id record,
                                         absl::string_view key) const {
    constexpr size_t kMaxBytes = 4096;
    return values_.Text(values_.Field(record, key)).substr(0, kMaxBytes);
  }
  // Returns zero for a number that is missing, negative or absurdly large.
  [[nodiscard]] uint64_t NumberIn(Id record, absl::string_view key) const {
    const int64_t number =
        values_.Integer(values_.Field(record, key)).value_or(0);
    return number < 0 || number > int64_t{1} << 52 ? 0 : number;
  }

  [[nodiscard]] std::string Describe(Id frame) const {
    const absl::string_view file = TextIn(frame, "filename");
    return absl::StrCat(file.substr(file.rfind('/') + 1), ":",
                        NumberIn(frame, "line"), " (", TextIn(frame, "name"),
                        ")");
  }

  // Names the innermost Python frame and, if that is in an installed package,
  // the innermost frame that is not.
  [[nodiscard]] std::string DescribeStack(absl::Span<const Id> frames) const {
    std::string text;
    for (const Id frame : frames) {
      const absl::string_view file = TextIn(frame, "filename");
      if (!absl::EndsWith(file, ".py")) continue;
      if (!absl::StrContains(file, "-packages/") &&
          !absl::StrContains(file, "/lib/python3")) {
        return absl::StrCat(Describe(frame), text.empty() ? "" : " > ", text);
      }
      if (text.empty()) text = Describe(frame);
    }
    return text;
  }

  NameId LineOf(Id record, NameId without_frames) {
    const Id frames = values_.Field(record, "frames");
    if (values_.List(frames).empty()) return without_frames;
    const auto [entry, added] = lines_.try_emplace(frames, no_frame_);
    if (!added) return entry->second;
    const std::string text = DescribeStack(values_.List(frames));
    if (!text.empty()) entry->second = names_.Intern(text);
    return entry->second;
  }

  void ReadSegment(Id segment) {
    Gpu& gpu = gpus_[NumberIn(segment, "device")];
    gpu.reserved_bytes += NumberIn(segment, "total_size");
    uint64_t address = NumberIn(segment, "address");
    uint64_t free_bytes = 0;
    bool is_in_use = false;
    for (const Id block : ListIn(segment, "blocks")) {
      const uint64_t size = NumberIn(block, "size");
      if (TextIn(block, "state") == "inactive") {
        free_bytes += size;
        gpu.largest_free_bytes = std::max(gpu.largest_free_bytes, size);
      } else {
        is_in_use = true;
        const uint64_t requested = NumberIn(block, "requested_size");
        gpu.blocks[address] = {requested != 0 ? requested : size,
                               LineOf(block, before_history_)};
      }
      address += size;
    }
    // An expandable segment can unmap its free blocks.
    if (is_in_use && NumberIn(segment, "is_expandable") == 0) {
      gpu.split_bytes += free_bytes;
    }
  }

  void ReadEvent(Id record, Gpu& gpu) {
    Event event = {ParseAction(TextIn(record, "action"))};
    if (event.action == Event::Action::kOther) return;
    // The events are in order even if the wall clock was set back.
    event.time_ns = static_cast<int64_t>(NumberIn(record, "time_us") * 1000);
    if (!gpu.events.empty()) {
      event.time_ns = std::max(event.time_ns, gpu.events.back().time_ns);
    }
    if (!out_.Include(event.time_ns, 0)) {
      ++out_.summary.invalid_host_records;
      return;
    }
    event.address = NumberIn(record, "addr");
    event.block = {NumberIn(record, "size"), kNoId};
    if (event.action == Event::Action::kAllocate ||
        event.action == Event::Action::kOutOfMemory) {
      event.block.line = LineOf(record, no_frame_);
    }
    gpu.events.push_back(event);
  }

  void AddFinalState(uint32_t device, const Gpu& gpu) {
    for (const auto& [name, bytes] :
         {std::pair("reserved", gpu.reserved_bytes),
          {"inactive split", gpu.split_bytes},
          {"largest free block", gpu.largest_free_bytes}}) {
      out_.counters.push_back(
          {{out_.last_ns},
           names_.Intern(absl::StrCat("cuda:", device, " memory ", name)),
           kThread,
           static_cast<double>(bytes)});
    }
  }

  void AddAllocations(uint32_t device, Gpu& gpu) {
    using enum Event::Action;
    gpu.UndoEvents(before_history_);
    uint64_t in_use = 0;
    const auto add = [&](const Event& event) {
      const bool is_free = event.action == kFree;
      const uint64_t bytes = event.block.bytes;
      in_use = is_free ? in_use - std::min(in_use, bytes) : in_use + bytes;
      out_.allocations.push_back({.span = {event.time_ns},
                                  .stream_id = {.device = device},
                                  .is_free = is_free,
                                  .memory = format::MemoryKind::kDevice,
                                  .address = event.address,
                                  .bytes = bytes,
                                  .tid = kThread,
                                  .in_use = in_use,
                                  .reserved = gpu.reserved_bytes,
                                  .line = event.block.line});
    };
    for (const auto& [address, block] : gpu.blocks) {
      add({kAllocate, out_.first_ns, address, block});
    }
    std::string failure;
    for (const Event& event : gpu.events) {
      const uint64_t bytes = event.block.bytes;
      if (event.action == kAllocate || event.action == kFree) add(event);
      if (event.action == kReserve) gpu.reserved_bytes += bytes;
      if (event.action == kRelease) {
        gpu.reserved_bytes -= std::min(gpu.reserved_bytes, bytes);
      }
      if (event.action != kOutOfMemory) continue;
      failure = absl::StrCat("GPU ", device, " ran out of memory at ",
                             names_[event.block.line], ", which asked for ",
                             bytes, " bytes; ", in_use, " were allocated and ",
                             gpu.reserved_bytes, " reserved");
    }
    if (!failure.empty()) out_.summary.warnings.push_back(failure);
  }

  const Values& values_;
  NameTable& names_;
  in_memory::Trace& out_;
  const NameId no_frame_;
  const NameId before_history_;
  std::map<uint32_t, Gpu> gpus_;
  absl::flat_hash_map<Id, NameId> lines_;  // By the list of frames.
  size_t items_ = 0;
};

}  // namespace

bool MayBeSnapshot(const std::string& /*path*/, absl::string_view start) {
  return pickle::MayBePickle(start) && absl::StrContains(start, "segments") &&
         (absl::StrContains(start, "total_size") ||
          absl::StrContains(start, "device_traces"));
}

ProcessSources Open(const OpenContext& context) {
  auto trace = std::make_unique<in_memory::Trace>();
  {
    const absl::StatusOr<std::string> bytes =
        ReadWholeFile(context.path, kMaxSnapshotBytes);
    if (!bytes.ok()) return bytes.status();
    const absl::StatusOr<Values> values = pickle::ReadPickle(*bytes);
    if (!values.ok()) return values.status();
    absl::Status status = Importer(*values, context.names, *trace).Run();
    if (!status.ok()) return status;
  }
  return std::vector{in_memory::MakeSource(std::move(trace), context)};
}

}  // namespace gpuprof::reader::memory_snapshot
