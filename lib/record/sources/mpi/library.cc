// Looks up PMPI functions and predefined handles in the MPI library that the
// program has loaded, and uses them to query message sizes, statuses,
// communicator members and topologies. The symbols are found at run time,
// because gpuprof does not link against MPI.
#include "record/sources/mpi/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>

#include "absl/strings/ascii.h"
#include "common/format/records.h"
#include "common/identity/run_metadata.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// clang-format off
// The PMPI functions that gpuprof itself calls. Each becomes a function pointer
// of the same name, without the prefix.
#define GPUPROF_MPI_FUNCTIONS(X) \
  X(Cart_shift) \
  X(Cartdim_get) \
  X(Comm_group) \
  X(Comm_rank) \
  X(Comm_remote_group) \
  X(Comm_test_inter) \
  X(Dist_graph_neighbors) \
  X(Dist_graph_neighbors_count) \
  X(Error_class) \
  X(Get_elements_x) \
  X(Graph_neighbors) \
  X(Graph_neighbors_count) \
  X(Group_free) \
  X(Group_size) \
  X(Group_translate_ranks) \
  X(Query_thread) \
  X(Request_get_status) \
  X(Status_set_elements_x) \
  X(Test_cancelled) \
  X(Topo_test) \
  X(Type_size_x)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator.
#define GPUPROF_DECLARE(name) constinit decltype(&PMPI_##name) name = nullptr;
GPUPROF_MPI_FUNCTIONS(GPUPROF_DECLARE)

// Whether RawStatusBytes() is correct for this MPI library.
constinit bool has_known_status_layout = false;

// Most messages use one of a few predefined datatypes. Knowing their sizes
// saves a call of MPI_Type_size_x.
struct CommonType {
  MPI_Datatype handle;
  uint64_t bytes;
};
constinit std::array<CommonType, 4> common_types = {};

// Reads the byte count from the private fields of MPI_Status.
uint64_t RawStatusBytes(const MPI_Status& status) {
#ifdef OPEN_MPI
  return status._ucount;
#elif defined(MPI_ABI_VERSION)
  // The standard ABI does not specify these fields. This is MPICH's layout.
  return uint64_t{static_cast<uint32_t>(status.MPI_internal[1]) >> 1} << 32 |
         static_cast<uint32_t>(status.MPI_internal[0]);
#else
  // The lowest bit of the high word is the "cancelled" flag.
  return uint64_t{static_cast<uint32_t>(status.count_hi_and_cancelled) >> 1}
             << 32 |
         static_cast<uint32_t>(status.count_lo);
#endif
}

// Returns the MPI_COMM_WORLD ranks of the group that `get_group` gives for
// `comm`.
std::vector<uint32_t> WorldRanksOf(MPI_Comm comm,
                                   decltype(Comm_group) get_group) {
  MPI_Group group = {};
  MPI_Group world = {};
  int size = 0;
  get_group(comm, &group);
  Group_size(group, &size);
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> translated = ranks;
  // MPI_COMM_WORLD needs no translation, which takes quadratic time in Open
  // MPI.
  if (comm != predefined.world) {
    Comm_group(predefined.world, &world);
    Group_translate_ranks(group, size, ranks.data(), world, translated.data());
    Group_free(&world);
  }
  Group_free(&group);
  for (int& rank : translated) {
    if (rank < 0) rank = static_cast<int>(format::kNoId);
  }
  return {translated.begin(), translated.end()};
}

// Adds the first line of the library's description, up to a comma, to the run's
// metadata. MPI allows this call before MPI_Init.
void NoteVersion(GpuprofFindInMpi find) {
  const auto get = reinterpret_cast<decltype(&PMPI_Get_library_version)>(
      find("PMPI_Get_library_version"));
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING + 1, '\0');
  int length = 0;
  if (get == nullptr || get(text.data(), &length) != MPI_SUCCESS) return;
  text.resize(std::min(text.find_first_of(",\n\0", 0, 3), size_t{200}));
  absl::RemoveExtraAsciiWhitespace(&text);
  common::SetMetadata(format::Metadata::Kind::kVersion, "MPI", text)
      .IgnoreError();
}

}  // namespace

bool LoadSymbols(GpuprofFindInMpi find) {
  NoteVersion(find);
  bool found_all = true;
  const auto require = [&](void* found) {
    found_all = found_all && found != nullptr;
    return found;
  };
#define GPUPROF_FIND(name) \
  name = reinterpret_cast<decltype(name)>(require(find("PMPI_" #name)));
  GPUPROF_MPI_FUNCTIONS(GPUPROF_FIND)
#ifdef OMPI_PREDEFINED_GLOBAL
  has_sessions = find("PMPI_Session_init") != nullptr;
  // Open MPI's predefined handles are addresses of global variables, so the
  // macro behind them is redefined to look those up. The global scope is
  // searched first, because the executable may hold the live copy (a copy
  // relocation).
  const auto find_global = [&](const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    return require(found != nullptr ? found : find(name));
  };
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, name) static_cast<type>(find_global(#name))
#endif
  predefined = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_NULL, MPI_DATATYPE_NULL,
                MPI_BYTE};
  common_types = {{{MPI_DOUBLE, sizeof(double)},
                   {MPI_FLOAT, sizeof(float)},
                   {MPI_INT, sizeof(int)},
                   {MPI_BYTE, 1}}};
  return found_all;
}

bool IsThreadMultiple() {
  int level = MPI_THREAD_MULTIPLE;
  Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

uint64_t BufferBytes(int64_t count, MPI_Datatype type) {
  if (count <= 0) return 0;
  for (const CommonType& common : common_types) {
    if (type == common.handle) return count * common.bytes;
  }
  // Querying an invalid type would raise the MPI error here, and not in the
  // call where the program expects it.
  if (type == predefined.datatype_null || type == MPI_Datatype()) return 0;
  MPI_Count size = 0;
  Type_size_x(type, &size);
  return size > 0 ? static_cast<uint64_t>(count) * size : 0;
}

void DetectStatusLayout() {
  // An arbitrary count above 2^32, so that both words of the field are tested.
  constexpr MPI_Count kBytes = 0x5'8765'4321;
  MPI_Status status = {};
  has_known_status_layout =
      Status_set_elements_x(&status, predefined.byte, kBytes) == MPI_SUCCESS &&
      RawStatusBytes(status) == kBytes;
}

uint64_t StatusBytes(const MPI_Status& status) {
  if (has_known_status_layout) return RawStatusBytes(status);
  MPI_Count bytes = 0;
  Get_elements_x(&status, predefined.byte, &bytes);
  return bytes > 0 ? bytes : 0;
}

bool WasCancelled(const MPI_Status& status) {
  int cancelled = 0;
  Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

bool IsComplete(MPI_Request request, MPI_Status& status) {
  int flag = 0;
  return Request_get_status(request, &flag, &status) == MPI_SUCCESS &&
         flag != 0;
}

bool IsTruncation(int error) {
  int error_class = MPI_SUCCESS;
  return Error_class(error, &error_class) == MPI_SUCCESS &&
         error_class == MPI_ERR_TRUNCATE;
}

Membership QueryMembership(MPI_Comm comm) {
  int rank = 0;
  int is_inter = 0;
  Comm_rank(comm, &rank);
  Comm_test_inter(comm, &is_inter);
  Membership membership = {static_cast<uint32_t>(rank),
                           WorldRanksOf(comm, Comm_group)};
  if (is_inter != 0) {
    membership.remote = WorldRanksOf(comm, Comm_remote_group);
  }
  return membership;
}

std::vector<int> QueryNeighbors(MPI_Comm comm) {
  int topology = MPI_UNDEFINED;
  int count = 0;
  Topo_test(comm, &topology);
  std::vector<int> ranks;
  if (topology == MPI_CART) {
    Cartdim_get(comm, &count);
    ranks.resize(2 * static_cast<size_t>(count));
    for (size_t i = 0; i < ranks.size(); i += 2) {
      Cart_shift(comm, static_cast<int>(i / 2), 1, &ranks[i], &ranks[i + 1]);
    }
  } else if (topology == MPI_GRAPH) {
    int rank = 0;
    Comm_rank(comm, &rank);
    Graph_neighbors_count(comm, rank, &count);
    // One extra element, because MPI rejects the null data() of an empty
    // vector.
    ranks.resize(count + 1);
    Graph_neighbors(comm, rank, count, ranks.data());
    ranks.pop_back();
  } else if (topology == MPI_DIST_GRAPH) {
    int sources = 0;
    int weighted = 0;
    Dist_graph_neighbors_count(comm, &sources, &count, &weighted);
    std::vector<int> unused(std::max(sources, count) + 1);
    ranks.resize(count + 1);
    Dist_graph_neighbors(comm, sources, unused.data(), unused.data(), count,
                         ranks.data(), unused.data());
    ranks.pop_back();
  }
  return ranks;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI
