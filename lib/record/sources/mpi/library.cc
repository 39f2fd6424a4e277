#include "record/sources/mpi/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "common/format/records.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// clang-format off
#define GPUPROF_MPI_QUERIES(X) \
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

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is the name being declared.
#define GPUPROF_DECLARE(name) constinit decltype(&PMPI_##name) name = nullptr;
GPUPROF_MPI_QUERIES(GPUPROF_DECLARE)

constinit bool reads_status = false;
constinit bool may_gain_threads = false;

// Most messages have one of these, which saves asking for the size.
struct CommonType {
  MPI_Datatype handle;
  uint64_t bytes;
};
constinit std::array<CommonType, 4> common_types = {};

uint64_t PrivateCountOf(const MPI_Status& status) {
#ifdef OPEN_MPI
  return status._ucount;
#elif defined(MPI_ABI_VERSION)
  // The standard leaves it open. This is how MPICH fills it in.
  return uint64_t{static_cast<uint32_t>(status.MPI_internal[1]) >> 1} << 32 |
         static_cast<uint32_t>(status.MPI_internal[0]);
#else
  return uint64_t{static_cast<uint32_t>(status.count_hi_and_cancelled) >> 1}
             << 32 |
         static_cast<uint32_t>(status.count_lo);
#endif
}

std::vector<uint32_t> WorldRanksOf(MPI_Comm communicator,
                                   decltype(Comm_group) get_group) {
  MPI_Group group = {};
  MPI_Group world = {};
  int size = 0;
  get_group(communicator, &group);
  Group_size(group, &size);
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<int> translated = ranks;
  // Open MPI takes quadratic time for it.
  if (communicator != handles.world) {
    Comm_group(handles.world, &world);
    Group_translate_ranks(group, size, ranks.data(), world, translated.data());
    Group_free(&world);
  }
  Group_free(&group);
  for (int& rank : translated) {
    if (rank < 0) rank = static_cast<int>(format::kNoId);
  }
  return {translated.begin(), translated.end()};
}

}  // namespace

bool LoadLibrary(GpuprofFindInMpi find) {
  bool complete = true;
  const auto need = [&](void* found) {
    complete = complete && found != nullptr;
    return found;
  };
#define GPUPROF_FIND(name) \
  name = reinterpret_cast<decltype(name)>(need(find("PMPI_" #name)));
  GPUPROF_MPI_QUERIES(GPUPROF_FIND)
#ifdef OMPI_PREDEFINED_GLOBAL
  may_gain_threads = find("PMPI_Session_init") != nullptr;
  // The program may hold the copy that counts.
  const auto variable = [&](const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    return need(found != nullptr ? found : find(name));
  };
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, name) static_cast<type>(variable(#name))
#endif
  handles = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_NULL, MPI_DATATYPE_NULL,
             MPI_BYTE};
  common_types = {{{MPI_DOUBLE, sizeof(double)},
                   {MPI_FLOAT, sizeof(float)},
                   {MPI_INT, sizeof(int)},
                   {MPI_BYTE, 1}}};
  return complete;
}

bool MayGainThreads() { return may_gain_threads; }

bool AllowsManyThreads() {
  int level = MPI_THREAD_MULTIPLE;
  Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

uint64_t BytesOf(int64_t count, MPI_Datatype type) {
  if (count <= 0) return 0;
  for (const CommonType& common : common_types) {
    if (type == common.handle) return count * common.bytes;
  }
  // Asking would raise the error elsewhere than the program expects it.
  if (type == handles.no_type || type == MPI_Datatype()) return 0;
  MPI_Count size = 0;
  Type_size_x(type, &size);
  return size > 0 ? static_cast<uint64_t>(count) * size : 0;
}

void LearnLayoutOfStatus() {
  constexpr MPI_Count kBytes = 0x5'8765'4321;
  MPI_Status status = {};
  reads_status =
      Status_set_elements_x(&status, handles.byte, kBytes) == MPI_SUCCESS &&
      PrivateCountOf(status) == kBytes;
}

uint64_t BytesIn(const MPI_Status& status) {
  if (reads_status) return PrivateCountOf(status);
  MPI_Count bytes = 0;
  Get_elements_x(&status, handles.byte, &bytes);
  return bytes > 0 ? bytes : 0;
}

bool WasCancelled(const MPI_Status& status) {
  int cancelled = 0;
  Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

bool IsOver(MPI_Request request, MPI_Status& status) {
  int over = 0;
  return Request_get_status(request, &over, &status) == MPI_SUCCESS &&
         over != 0;
}

bool IsTruncation(int error) {
  int kind = MPI_SUCCESS;
  return Error_class(error, &kind) == MPI_SUCCESS && kind == MPI_ERR_TRUNCATE;
}

Membership MembershipOf(MPI_Comm communicator) {
  int rank = 0;
  int inter = 0;
  Comm_rank(communicator, &rank);
  Comm_test_inter(communicator, &inter);
  Membership membership = {static_cast<uint32_t>(rank),
                           WorldRanksOf(communicator, Comm_group)};
  if (inter != 0) {
    membership.remote = WorldRanksOf(communicator, Comm_remote_group);
  }
  return membership;
}

std::vector<int> NeighboursIn(MPI_Comm communicator) {
  int topology = MPI_UNDEFINED;
  int count = 0;
  Topo_test(communicator, &topology);
  std::vector<int> ranks;
  if (topology == MPI_CART) {
    Cartdim_get(communicator, &count);
    ranks.resize(2 * static_cast<size_t>(count));
    for (size_t i = 0; i < ranks.size(); i += 2) {
      Cart_shift(communicator, static_cast<int>(i / 2), 1, &ranks[i],
                 &ranks[i + 1]);
    }
  } else if (topology == MPI_GRAPH) {
    int own = 0;
    Comm_rank(communicator, &own);
    Graph_neighbors_count(communicator, own, &count);
    ranks.resize(count + 1);  // MPI refuses a null pointer.
    Graph_neighbors(communicator, own, count, ranks.data());
    ranks.pop_back();
  } else if (topology == MPI_DIST_GRAPH) {
    int sources = 0;
    int weighted = 0;
    Dist_graph_neighbors_count(communicator, &sources, &count, &weighted);
    std::vector<int> unused(std::max(sources, count) + 1);
    ranks.resize(count + 1);
    Dist_graph_neighbors(communicator, sources, unused.data(), unused.data(),
                         count, ranks.data(), unused.data());
    ranks.pop_back();
  }
  return ranks;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI
