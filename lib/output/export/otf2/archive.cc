// Opens and closes the archive of the OTF2 export, and writes its global
// definitions. Strings, regions and metrics are defined on first use. Locations
// (OTF2's event streams, such as threads) and communicators are defined in
// Close, when all ranks are known.
#include "output/export/otf2/archive.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "output/export/slice_args.h"
#include "output/text/escape.h"

namespace gpuprof::output::otf2 {
namespace {

using analysis::Slice;

constexpr uint64_t kMaxRanks = uint64_t{1} << 20;

// Tells OTF2 to write each full buffer to its file.
constexpr OTF2_FlushCallbacks kAlwaysFlush = {
    [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType {
      return OTF2_FLUSH;
    },
    nullptr};

// OTF2's error callback. `status` points to Archive::status_.
OTF2_ErrorCode RecordError(void* status, const char* /*file*/,
                           uint64_t /*line*/, const char* /*function*/,
                           OTF2_ErrorCode code, const char* /*format*/,
                           va_list /*arguments*/) {
  if (code > OTF2_SUCCESS) {
    static_cast<absl::Status*>(status)->Update(
        absl::UnavailableError(absl::StrCat("cannot write the OTF2 archive: ",
                                            OTF2_Error_GetDescription(code))));
  }
  return code;
}

// Returns the id of a location. `process` is an index into Archive::processes_,
// and `slot` an index into the locations of that process. Score-P numbers its
// locations in the same way.
OTF2_LocationRef LocationOf(uint64_t process, uint64_t slot) {
  return slot << 32 | process;
}

// Classifies a slice (a timeline event) by the role and the programming model
// of its OTF2 region.
std::pair<OTF2_RegionRole, OTF2_Paradigm> RoleOf(
    const Slice& slice, const reader::NameTable& names) {
  if (slice.is_instant()) {
    return {OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_USER};
  }
  if (slice.kind == Slice::kOpenMp) {
    return {OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_OPENMP};
  }
  if (slice.kind == Slice::kCopy) {
    return {OTF2_REGION_ROLE_DATA_TRANSFER, OTF2_PARADIGM_CUDA};
  }
  if (slice.kind == Slice::kCall) {
    return {OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_CUDA};
  }
  if (slice.is_gpu_work()) {
    return {OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_CUDA};
  }
  if (names.DomainOf(slice.name) == format::kMpiDomain) {
    return {OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_MPI};
  }
  return {OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER};
}

}  // namespace

Archive::Archive(const analysis::JobAxis& axis,
                 const std::filesystem::path& anchor)
    : processes_(axis.processes.size()) {
  OTF2_Error_RegisterCallback(RecordError, &status_);
  // OTF2 buffers definitions in blocks that it calls chunks. One block must
  // hold the longest name and the list of all ranks, for which 10 bytes per
  // rank are allowed. OTF2 zeroes one such block per location, so a larger size
  // than needed is slow.
  uint64_t ranks = 0;
  for (const auto& placement : axis.processes) {
    ranks = std::max<uint64_t>(ranks, placement.process.world_size.value_or(0));
  }
  const uint64_t definition_bytes =
      std::min(2 * OTF2_CHUNK_SIZE_MIN + 10 * ranks, OTF2_CHUNK_SIZE_MAX);
  archive_ = OTF2_Archive_Open(anchor.parent_path().c_str(),
                               anchor.stem().c_str(), OTF2_FILEMODE_WRITE,
                               OTF2_CHUNK_SIZE_MIN, definition_bytes,
                               OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
  OTF2_Archive_SetFlushCallbacks(archive_, &kAlwaysFlush, nullptr);
  OTF2_Archive_SetSerialCollectiveCallbacks(archive_);
  OTF2_Archive_SetCreator(archive_, "gpuprof");
  OTF2_Archive_SetDescription(
      archive_, Printable(absl::StrJoin(axis.warnings, "; ")).c_str());
  OTF2_Archive_OpenEvtFiles(archive_);
  definitions_ = OTF2_Archive_GetGlobalDefWriter(archive_);
  OTF2_GlobalDefWriter_WriteClockProperties(
      definitions_, 1'000'000'000, 0, axis.last_ns + 1,
      axis.unix_ns == 0 ? OTF2_UNDEFINED_TIMESTAMP : axis.unix_ns);
}

Archive::~Archive() {
  if (archive_ != nullptr) OTF2_Archive_Close(archive_);
  OTF2_AttributeList_Delete(attribute_list_);
  OTF2_Error_RegisterCallback(nullptr, nullptr);
}

OTF2_StringRef Archive::StringOf(absl::string_view text) {
  const auto [entry, added] = strings_.try_emplace(text, strings_.size());
  if (added) {
    OTF2_GlobalDefWriter_WriteString(definitions_, entry->second,
                                     Printable(text).c_str());
  }
  return entry->second;
}

void Archive::AddProcess(const analysis::SlicedProcess& process,
                         std::vector<format::Metadata> metadata) {
  current_ = process.index;
  processes_[current_] = {process.Title(), process.process.host,
                          process.process.rank, std::move(metadata)};
  world_size_ =
      std::max(world_size_, process.process.rank.value_or(0) + uint64_t{1});
}

OTF2_EvtWriter* Archive::OpenLocation(const std::string& name) {
  std::vector<Location>& locations = processes_[current_].locations;
  locations.push_back({StringOf(name)});
  return OTF2_Archive_GetEvtWriter(archive_,
                                   LocationOf(current_, locations.size() - 1));
}

void Archive::MarkMpiLocation(OTF2_EvtWriter* events) {
  OTF2_LocationRef location = 0;
  if (!processes_[current_].mpi_location && events != nullptr &&
      OTF2_EvtWriter_GetLocationID(events, &location) == OTF2_SUCCESS) {
    processes_[current_].mpi_location = location;
  }
}

void Archive::CloseLocation(OTF2_EvtWriter* events) {
  OTF2_LocationRef location = 0;
  if (events == nullptr ||
      OTF2_EvtWriter_GetLocationID(events, &location) != OTF2_SUCCESS) {
    return;
  }
  OTF2_EvtWriter_GetNumberOfEvents(
      events, &processes_[current_].locations[location >> 32].events);
  OTF2_Archive_CloseEvtWriter(archive_, events);
}

OTF2_RegionRef Archive::RegionOf(const Slice& slice,
                                 const reader::NameTable& names) {
  const auto [entry, added] = regions_.try_emplace(
      {slice.name, slice.kind, slice.open}, regions_.size());
  if (!added) return entry->second;
  const OTF2_StringRef name =
      StringOf(names[slice.name] + (slice.open ? " (unfinished)" : ""));
  const auto [role, paradigm] = RoleOf(slice, names);
  // A region has one place in the source code.
  const auto sources = names.AttributesOf(slice.name).sources;
  const bool has_source = sources.size() == 1;
  const OTF2_StringRef file =
      has_source ? StringOf(sources.begin()->first) : OTF2_UNDEFINED_STRING;
  OTF2_GlobalDefWriter_WriteRegion(definitions_, entry->second, name, name,
                                   StringOf(Slice::kKindNames[slice.kind]),
                                   role, paradigm, OTF2_REGION_FLAG_NONE, file,
                                   has_source ? sources.begin()->second : 0, 0);
  return entry->second;
}

OTF2_AttributeList* Archive::AttributesOf(const Slice& slice,
                                          const reader::NameTable& names) {
  ForEachNamedArg(
      slice, names, [this]<typename T>(const std::string& key, const T& given) {
        OTF2_Type type = OTF2_TYPE_STRING;
        OTF2_AttributeValue value = {};
        if constexpr (std::is_same_v<T, int64_t>) {
          type = OTF2_TYPE_INT64;
          value.int64 = given;
        } else if constexpr (std::is_same_v<T, double>) {
          type = OTF2_TYPE_DOUBLE;
          value.float64 = given;
        } else if constexpr (std::is_same_v<T, std::string>) {
          value.stringRef = StringOf(given);
        } else {
          value.stringRef = StringOf(absl::StrJoin(given, " "));
        }
        const auto [entry, added] =
            attributes_.try_emplace({key, type}, attributes_.size());
        if (added) {
          OTF2_GlobalDefWriter_WriteAttribute(
              definitions_, entry->second, StringOf(key), StringOf(""), type);
        }
        // OTF2 refuses a key that an event has twice.
        if (!OTF2_AttributeList_TestAttributeByID(attribute_list_,
                                                  entry->second)) {
          OTF2_AttributeList_AddAttribute(attribute_list_, entry->second, type,
                                          value);
        }
      });
  return attribute_list_;
}

OTF2_MetricRef Archive::MetricOf(const std::string& name, bool in_bytes) {
  const auto [entry, added] = metrics_.try_emplace(name, metrics_.size());
  const OTF2_MetricRef id = entry->second;
  if (!added) return id;
  OTF2_GlobalDefWriter_WriteMetricMember(
      definitions_, id, StringOf(name), StringOf(""), OTF2_METRIC_TYPE_USER,
      in_bytes ? OTF2_METRIC_ABSOLUTE_NEXT : OTF2_METRIC_ABSOLUTE_POINT,
      OTF2_TYPE_DOUBLE, OTF2_BASE_DECIMAL, 0,
      StringOf(in_bytes ? "bytes" : ""));
  OTF2_GlobalDefWriter_WriteMetricClass(definitions_, id, 1, &id,
                                        OTF2_METRIC_ASYNCHRONOUS,
                                        OTF2_RECORDER_KIND_ABSTRACT);
  return id;
}

OTF2_CommRef Archive::PointToPointComm(uint64_t id, uint32_t peer) {
  world_size_ = std::max(world_size_, peer + uint64_t{1});
  const auto [entry, added] =
      communicators_.try_emplace({id, ""}, members_.size());
  if (added) members_.emplace_back();
  return entry->second.value();
}

std::optional<OTF2_CommRef> Archive::CollectiveComm(uint64_t id,
                                                    const std::string& members,
                                                    uint32_t count) {
  if (members.empty()) return std::nullopt;
  const auto [entry, added] = communicators_.try_emplace({id, members});
  if (!added) return entry->second;
  std::optional<format::RankList> list = format::RankList::Parse(members);
  if (!list || list->size() != count || count > kMaxRanks) return std::nullopt;
  for (uint32_t i = 0; i < count; ++i) {
    world_size_ = std::max(world_size_, (*list)[i] + uint64_t{1});
  }
  members_.push_back(std::move(list));
  return entry->second = members_.size() - 1;
}

std::vector<uint64_t> Archive::AddMissingRanks() {
  if (members_.empty()) return {};
  if (world_size_ > kMaxRanks) {
    status_.Update(absl::OutOfRangeError(
        "a rank is over the limit of 1,048,576 for OTF2"));
    return {};
  }
  std::vector<uint64_t> world(world_size_, OTF2_UNDEFINED_LOCATION);
  // Go backwards, so that the first of several processes with one rank wins.
  for (size_t index = processes_.size(); index-- > 0;) {
    if (const auto rank = processes_[index].rank) {
      world[*rank] =
          processes_[index].mpi_location.value_or(LocationOf(index, 0));
    }
  }
  for (size_t rank = 0; rank < world.size(); ++rank) {
    if (world[rank] != OTF2_UNDEFINED_LOCATION) continue;
    world[rank] = LocationOf(processes_.size(), 0);
    processes_.push_back(
        {absl::StrCat("rank ", rank, " (not in this export)")});
  }
  return world;
}

void Archive::DefineLocations() {
  for (current_ = 0; current_ < processes_.size(); ++current_) {
    if (processes_[current_].locations.empty()) {
      CloseLocation(OpenLocation("no events"));
    }
  }
  OTF2_Archive_CloseEvtFiles(archive_);
  OTF2_GlobalDefWriter_WriteSystemTreeNode(definitions_, 0, StringOf("job"),
                                           StringOf("machine"),
                                           OTF2_UNDEFINED_SYSTEM_TREE_NODE);
  std::map<std::string, OTF2_SystemTreeNodeRef> hosts;
  OTF2_Archive_OpenDefFiles(archive_);
  for (size_t index = 0; index < processes_.size(); ++index) {
    const Process& process = processes_[index];
    const auto [host, added] =
        hosts.try_emplace(process.host, hosts.size() + 1);
    if (added) {
      OTF2_GlobalDefWriter_WriteSystemTreeNode(
          definitions_, host->second,
          StringOf(process.host.empty() ? "unknown host" : process.host),
          StringOf("node"), 0);
    }
    OTF2_GlobalDefWriter_WriteLocationGroup(
        definitions_, index, StringOf(process.title),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, host->second,
        OTF2_UNDEFINED_LOCATION_GROUP);
    for (const auto& [key, value, kind] : process.metadata) {
      OTF2_GlobalDefWriter_WriteLocationGroupProperty(
          definitions_, index,
          StringOf(absl::StrCat(format::NameOf(kind), ".", key)),
          OTF2_TYPE_STRING, {.stringRef = StringOf(value)});
    }
    for (size_t slot = 0; slot < process.locations.size(); ++slot) {
      const auto& [name, events] = process.locations[slot];
      // GPU streams are also declared as CPU threads, because Scalasca rejects
      // an archive with any other type of location.
      OTF2_GlobalDefWriter_WriteLocation(definitions_, LocationOf(index, slot),
                                         name, OTF2_LOCATION_TYPE_CPU_THREAD,
                                         events, index);
      // Creates the location's local definition file, which is empty.
      OTF2_Archive_CloseDefWriter(
          archive_,
          OTF2_Archive_GetDefWriter(archive_, LocationOf(index, slot)));
    }
  }
  OTF2_Archive_CloseDefFiles(archive_);
}

void Archive::DefineCommunicators(const std::vector<uint64_t>& world) {
  if (world.empty()) return;
  OTF2_GroupRef next_id = 0;
  const auto define_group = [&](OTF2_GroupType type,
                                const std::vector<uint64_t>& members) {
    OTF2_GlobalDefWriter_WriteGroup(definitions_, next_id, StringOf(""), type,
                                    OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE,
                                    members.size(), members.data());
    return next_id++;
  };
  // This group maps each world rank to its location. The members of the other
  // groups are indexes into it.
  define_group(OTF2_GROUP_TYPE_COMM_LOCATIONS, world);
  std::vector<uint64_t> ranks(world.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  const OTF2_GroupRef all_ranks =
      define_group(OTF2_GROUP_TYPE_COMM_GROUP, ranks);
  for (size_t id = 0; id < members_.size(); ++id) {
    const std::optional<format::RankList>& list = members_[id];
    ranks.clear();
    while (list && ranks.size() < list->size()) {
      ranks.push_back((*list)[ranks.size()]);
    }
    const OTF2_GroupRef group =
        list ? define_group(OTF2_GROUP_TYPE_COMM_GROUP, ranks) : all_ranks;
    OTF2_GlobalDefWriter_WriteComm(
        definitions_, id,
        StringOf(absl::StrCat(list ? "collectives " : "messages ", id)), group,
        OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
  }
}

absl::Status Archive::Close() {
  const std::vector<uint64_t> world = AddMissingRanks();
  DefineLocations();
  DefineCommunicators(world);
  OTF2_Archive_Close(std::exchange(archive_, nullptr));
  return status_;
}

}  // namespace gpuprof::output::otf2
