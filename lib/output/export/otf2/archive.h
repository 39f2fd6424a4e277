// An OTF2 archive, and the definitions that its events refer to.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_OTF2_ARCHIVE_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_OTF2_ARCHIVE_H_

#include <otf2/otf2.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "analysis/timeline/job_axis.h"
#include "common/format/rank_list.h"

namespace gpuprof::output::otf2 {

class Archive {
 public:
  Archive(const analysis::JobAxis& axis, const std::filesystem::path& anchor);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  void AddProcess(const analysis::SlicedProcess& process);
  // Of the process that was added last. It may be null after a failure.
  OTF2_EvtWriter* OpenLocation(const std::string& name);
  // The first such location of a process stands for its rank.
  void NoteMpiOn(OTF2_EvtWriter* events);
  void CloseLocation(OTF2_EvtWriter* events);

  OTF2_RegionRef RegionOf(const analysis::Slice& slice,
                          const reader::NameTable& names);
  OTF2_MetricRef MetricOf(const std::string& name, bool in_bytes);
  // Messages name their peers by world rank, so theirs has the whole world.
  OTF2_CommRef CommunicatorOfMessages(uint64_t id, uint32_t peer);
  // Nothing unless `members` is a list of `count` ranks.
  std::optional<OTF2_CommRef> CommunicatorOfCollectives(
      uint64_t id, const std::string& members, uint32_t count);

  absl::Status Close();

 private:
  struct Location {
    OTF2_StringRef name;
    uint64_t events = 0;
  };
  struct Process {
    std::string title;
    std::string host;
    std::optional<uint32_t> rank;
    std::vector<Location> locations;
    std::optional<OTF2_LocationRef> calls_mpi;
  };

  OTF2_StringRef StringOf(absl::string_view text);
  // Returns the location of each rank.
  std::vector<uint64_t> CompleteWorld();
  void DefineLocations();
  void DefineCommunicators(const std::vector<uint64_t>& world);

  absl::Status status_;
  OTF2_Archive* archive_ = nullptr;
  OTF2_GlobalDefWriter* definitions_ = nullptr;
  absl::flat_hash_map<std::string, OTF2_StringRef> strings_;
  absl::flat_hash_map<std::tuple<format::NameId, analysis::Slice::Kind, bool>,
                      OTF2_RegionRef>
      regions_;
  absl::flat_hash_map<std::string, OTF2_MetricRef> metrics_;
  std::vector<Process> processes_;
  size_t current_ = 0;
  uint64_t world_size_ = 0;
  absl::flat_hash_map<std::pair<uint64_t, std::string>,
                      std::optional<OTF2_CommRef>>
      communicators_;
  std::vector<std::optional<format::RankList>>
      members_;  // Nothing for the world.
};

}  // namespace gpuprof::output::otf2

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_OTF2_ARCHIVE_H_
