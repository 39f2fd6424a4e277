// Owns an OTF2 archive, and writes the global definitions (strings, regions,
// metrics, locations and communicators) that the events of events.cc refer to.
// In OTF2, a location is one sequence of events, such as a thread's, and a
// region is the named piece of code that an event enters or leaves, such as a
// kernel or an MPI function.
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

// For each process, call AddProcess and then open, fill and close its
// locations. Call Close after the last process.
//
// Errors are collected through OTF2's global error callback and returned by
// Close, so only one Archive may exist at a time.
class Archive {
 public:
  // `anchor` is the path of the .otf2 file.
  Archive(const analysis::JobAxis& axis, const std::filesystem::path& anchor);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  void AddProcess(const analysis::SlicedProcess& process,
                  std::vector<format::Metadata> metadata);
  // Adds a location to the process that was added last, and returns its event
  // writer. The result may be null after an error.
  OTF2_EvtWriter* OpenLocation(const std::string& name);
  // Marks a location as one that calls MPI. The first such location of a
  // process represents its rank in communicators.
  void MarkMpiLocation(OTF2_EvtWriter* events);
  void CloseLocation(OTF2_EvtWriter* events);

  // These return the reference of a definition, which is created on first use.
  // `in_bytes` is true for memory use, and false for a value without a unit.
  OTF2_RegionRef RegionOf(const analysis::Slice& slice,
                          const reader::NameTable& names);
  OTF2_MetricRef MetricOf(const std::string& name, bool in_bytes);
  // Returns the slice's named arguments, for the next event that is written.
  OTF2_AttributeList* AttributesOf(const analysis::Slice& slice,
                                   const reader::NameTable& names);
  // For point-to-point messages. Their peers are recorded as world ranks, so
  // the communicator is defined with all ranks of the job. `id` is gpuprof's id
  // of the MPI communicator.
  OTF2_CommRef PointToPointComm(uint64_t id, uint32_t peer);
  // For collectives. Returns nullopt unless `members` is a list of `count`
  // world ranks, in the text form of format::RankList.
  std::optional<OTF2_CommRef> CollectiveComm(uint64_t id,
                                             const std::string& members,
                                             uint32_t count);

  // Writes the remaining definitions and closes the archive.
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
    std::vector<format::Metadata> metadata;
    std::vector<Location> locations;
    std::optional<OTF2_LocationRef> mpi_location;
  };

  OTF2_StringRef StringOf(absl::string_view text);
  // Adds a placeholder process for each rank that is not in the export, because
  // OTF2 needs a location for every rank. Returns the location of each rank, or
  // nothing if there are no communicators.
  std::vector<uint64_t> AddMissingRanks();
  // Writes the hierarchy of job, hosts, processes and locations.
  void DefineLocations();
  // `world` is the result of AddMissingRanks.
  void DefineCommunicators(const std::vector<uint64_t>& world);

  absl::Status status_;
  OTF2_Archive* archive_ = nullptr;
  OTF2_GlobalDefWriter* definitions_ = nullptr;
  absl::flat_hash_map<std::string, OTF2_StringRef> strings_;
  absl::flat_hash_map<std::tuple<format::NameId, analysis::Slice::Kind, bool>,
                      OTF2_RegionRef>
      regions_;
  absl::flat_hash_map<std::string, OTF2_MetricRef> metrics_;
  absl::flat_hash_map<std::pair<std::string, OTF2_Type>, OTF2_AttributeRef>
      attributes_;
  OTF2_AttributeList* attribute_list_ = OTF2_AttributeList_New();
  std::vector<Process> processes_;
  size_t current_ = 0;       // An index into processes_.
  uint64_t world_size_ = 0;  // The highest rank seen, plus one.
  // By communicator id and member list. The list is empty for point-to-point
  // messages.
  absl::flat_hash_map<std::pair<uint64_t, std::string>,
                      std::optional<OTF2_CommRef>>
      communicators_;
  // Indexed by OTF2_CommRef. nullopt stands for all ranks.
  std::vector<std::optional<format::RankList>> members_;
};

}  // namespace gpuprof::output::otf2

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_OTF2_ARCHIVE_H_
