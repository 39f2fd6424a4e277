// rare_calls CASE: the MPI corner cases that every_call.c leaves out, on three
// ranks. tests/e2e/test_mpi.py expects the message sizes written here. The
// program does not link gpuprof. The case "spawn" instead runs on one rank, and
// its further arguments are the command to spawn.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kRanks = 3, kBufferBytes = 4096 };

static int rank;
static char out[kBufferBytes];
static char in[kBufferBytes];
// Values for arguments that MPI ignores, and that gpuprof must ignore too.
// Reading through them faults.
static void* unreadable;
static MPI_Datatype garbage;

static void Require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "rank %d: wrong %s\n", rank, what);
  abort();
}

// The functions that can complete a request.
enum Method {
  kWait,
  kWaitall,
  kWaitany,
  kWaitsome,
  kTest,
  kTestall,
  kTestany,
  kTestsome,
  kMethods
};

// Calls one wait or test function once on `request`, and returns its MPI
// result.
static int TryToComplete(enum Method method, MPI_Request* request) {
  int flag = 0;
  int index = 0;
  switch (method) {
    case kWait:
      return MPI_Wait(request, MPI_STATUS_IGNORE);
    case kWaitall:
      return MPI_Waitall(1, request, MPI_STATUSES_IGNORE);
    case kWaitany:
      return MPI_Waitany(1, request, &index, MPI_STATUS_IGNORE);
    case kWaitsome:
      return MPI_Waitsome(1, request, &flag, &index, MPI_STATUSES_IGNORE);
    case kTest:
      return MPI_Test(request, &flag, MPI_STATUS_IGNORE);
    case kTestall:
      return MPI_Testall(1, request, &flag, MPI_STATUSES_IGNORE);
    case kTestany:
      return MPI_Testany(1, request, &index, &flag, MPI_STATUS_IGNORE);
    default:
      return MPI_Testsome(1, request, &flag, &index, MPI_STATUSES_IGNORE);
  }
}

// Rank 0 sends 10-byte messages, and rank 1 receives all but the last into a
// 5-byte buffer. One truncated receive completes in each kind of wait and test
// function, and one in MPI_Mrecv.
static void Truncated(MPI_Comm world) {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  if (rank == 0) {
    for (int i = 0; i < kMethods + 2; ++i) {
      MPI_Send(out, 10, MPI_CHAR, 1, 0, world);
    }
  }
  if (rank != 1) return;
  for (int method = 0; method < kMethods; ++method) {
    MPI_Request request;
    MPI_Irecv(in, 5, MPI_CHAR, MPI_ANY_SOURCE, 0, world, &request);
    int result = MPI_SUCCESS;
    while (result == MPI_SUCCESS && request != MPI_REQUEST_NULL) {
      result = TryToComplete((enum Method)method, &request);
    }
    Require(result != MPI_SUCCESS, "result");
  }
  MPI_Message message;
  MPI_Mprobe(0, 0, world, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(in, 5, MPI_CHAR, &message, MPI_STATUS_IGNORE);
  MPI_Recv(in, 10, MPI_CHAR, 0, 0, world, MPI_STATUS_IGNORE);
}

// The first two of rank 0's four sends fail because of invalid arguments.
static void FailedSends(MPI_Comm world) {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Datatype uncommitted;
  MPI_Type_contiguous(2, MPI_CHAR, &uncommitted);
  if (rank == 0) {
    Require(MPI_Send(out, 1, uncommitted, 1, 0, world) != MPI_SUCCESS, "send");
    Require(MPI_Sendrecv(out, 1, MPI_CHAR, 1, 0, in, 1, MPI_CHAR, 99, 0, world,
                         MPI_STATUS_IGNORE) != MPI_SUCCESS,
            "exchange");
    for (int i = 0; i < 2; ++i) MPI_Send(out, 1, MPI_CHAR, 1, 0, world);
  } else if (rank == 1) {
    for (int i = 0; i < 2; ++i) {
      MPI_Recv(in, 1, MPI_CHAR, 0, 0, world, MPI_STATUS_IGNORE);
    }
  }
  MPI_Type_free(&uncommitted);
}

// MPI_Bcast and MPI_Comm_dup fail on the ranks up to `last`. Then rank 0 is 50
// ms late in each round of barriers.
static void FailCollectives(MPI_Comm world, int last) {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm copy;
  if (rank <= last) {
    Require(MPI_Bcast(in, 0, MPI_CHAR, 99, world) != MPI_SUCCESS, "broadcast");
    Require(MPI_Comm_dup(world, NULL) != MPI_SUCCESS, "copy");
  }
  MPI_Comm_dup(world, &copy);
  for (int round = 0; round < 4; ++round) {
    if (rank == 0) usleep(50000);
    MPI_Barrier(world);
    MPI_Barrier(copy);
  }
  MPI_Comm_free(&copy);
}

static void FailOnAll(MPI_Comm world) { FailCollectives(world, kRanks); }
static void FailOnOne(MPI_Comm world) { FailCollectives(world, 0); }

// Rank 1 frees the request of its first receive long before rank 0 sends.
static void FreedEarly(MPI_Comm world) {
  if (rank == 1) {
    MPI_Request request;
    MPI_Irecv(in, 0, MPI_CHAR, 0, 0, world, &request);
    MPI_Request_free(&request);
  }
  MPI_Barrier(world);
  if (rank == 0) {
    usleep(50000);
    MPI_Send(out, 0, MPI_CHAR, 1, 0, world);
    MPI_Send(out, 10, MPI_CHAR, 1, 0, world);
  }
  if (rank == 1) MPI_Recv(in, 10, MPI_CHAR, 0, 0, world, MPI_STATUS_IGNORE);
}

// Point-to-point calls with the peer MPI_PROC_NULL, which move no data.
static void NullPeer(MPI_Comm world) {
  const int peer = MPI_PROC_NULL;
  MPI_Request requests[4];
  MPI_Message message;
  int found = 0;
  MPI_Sendrecv(out, 1, MPI_CHAR, peer, 0, in, 1, MPI_CHAR, peer, 0, world,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(in, 1, MPI_CHAR, peer, 0, peer, 0, world,
                       MPI_STATUS_IGNORE);
  MPI_Probe(peer, 0, world, MPI_STATUS_IGNORE);
  MPI_Iprobe(peer, 0, world, &found, MPI_STATUS_IGNORE);
  MPI_Mprobe(peer, 0, world, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(in, 1, MPI_CHAR, &message, MPI_STATUS_IGNORE);
  MPI_Improbe(peer, 0, world, &found, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(in, 1, MPI_CHAR, &message, &requests[0]);
  MPI_Irecv(in, 1, MPI_CHAR, peer, 0, world, &requests[1]);
  MPI_Isend(out, 1, MPI_CHAR, peer, 0, world, &requests[2]);
  MPI_Recv_init(in, 1, MPI_CHAR, peer, 0, world, &requests[3]);
  MPI_Start(&requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[3]);
}

// One-sided calls whose destination buffer is larger than the data transferred.
static void OversizedBuffers(MPI_Comm world) {
  MPI_Win window;
  char* base = NULL;
  MPI_Win_allocate(kBufferBytes, 1, MPI_INFO_NULL, world, (void*)&base,
                   &window);
  if (rank == 0) {
#ifdef MPICH
    const int spare = 0;  // MPICH aborts on a larger buffer in an accumulate.
#else
    const int spare = 90;
#endif
    MPI_Request requests[2];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(out, 1, MPI_BYTE, 1, 0, 100, MPI_BYTE, window);
    MPI_Get(in, 100, MPI_BYTE, 1, 100, 2, MPI_BYTE, window);
    MPI_Rget(in + 100, 100, MPI_BYTE, 1, 100, 3, MPI_BYTE, window, requests);
    MPI_Get_accumulate(NULL, 0, MPI_BYTE, in + 200, 4 + spare, MPI_BYTE, 1, 100,
                       4, MPI_BYTE, MPI_NO_OP, window);
    MPI_Rget_accumulate(NULL, 0, MPI_BYTE, in + 300, 5 + spare, MPI_BYTE, 1,
                        100, 5, MPI_BYTE, MPI_NO_OP, window, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Win_unlock(1, window);
  }
  MPI_Win_free(&window);
}

static int FreeRequest(MPI_Comm of, int key, void* request, void* state) {
  (void)of, (void)key, (void)state;
  return MPI_Request_free((MPI_Request*)request);
}

// An attribute callback frees a request along with its communicator, as
// libraries do. MPI then reuses the request's handle.
static void FreedInCallback(MPI_Comm world) {
  MPI_Comm copy;
  MPI_Request request;
  int key = 0;
  MPI_Comm_dup(world, &copy);
  MPI_Send_init(out, 10, MPI_CHAR, (rank + 1) % kRanks, 0, world, &request);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, FreeRequest, &key, NULL);
  MPI_Comm_set_attr(copy, key, (void*)&request);
  MPI_Comm_free(&copy);
  MPI_Send_init(out, 10, MPI_CHAR, MPI_PROC_NULL, 0, world, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

// Collectives with MPI_IN_PLACE, and invalid values in the ignored arguments.
static void InPlace(MPI_Comm world) {
  const int counts[] = {1, 2, 3};
  const int twos[] = {2, 2, 2};
  const int displs[] = {0, 64, 128};
  const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
  if (rank == 1) {
    MPI_Gatherv(MPI_IN_PLACE, 9, garbage, in, counts, displs, MPI_CHAR, 1,
                world);
    MPI_Scatter(out, 7, MPI_CHAR, MPI_IN_PLACE, 9, garbage, 1, world);
    MPI_Scatterv(out, counts, displs, MPI_INT, MPI_IN_PLACE, 9, garbage, 1,
                 world);
  } else {
    MPI_Gatherv(out, rank + 1, MPI_CHAR, unreadable, unreadable, unreadable,
                garbage, 1, world);
    MPI_Scatter(unreadable, 9, garbage, in, 7, MPI_CHAR, 1, world);
    MPI_Scatterv(unreadable, unreadable, unreadable, garbage, in, rank + 1,
                 MPI_INT, 1, world);
  }
  MPI_Allgather(MPI_IN_PLACE, 9, garbage, in, 5, MPI_CHAR, world);
  MPI_Alltoall(MPI_IN_PLACE, 9, garbage, in, 6, MPI_CHAR, world);
  MPI_Alltoallv(MPI_IN_PLACE, unreadable, unreadable, garbage, in, twos, displs,
                MPI_CHAR, world);
  MPI_Alltoallw(MPI_IN_PLACE, unreadable, unreadable, (MPI_Datatype*)unreadable,
                in, twos, displs, types, world);
  MPI_Reduce_scatter(MPI_IN_PLACE, in, counts, MPI_DOUBLE, MPI_SUM, world);
}

// An intercommunicator with ranks 0 and 1 in one group and rank 2 in the other.
static void Intercommunicator(MPI_Comm world) {
  MPI_Comm side;
  MPI_Comm intercomm;
  MPI_Comm merged;
  MPI_Comm_split(world, rank / 2, 0, &side);
  MPI_Intercomm_create(side, 0, world, rank == 2 ? 0 : 2, 0, &intercomm);
  const int one = 1;
  const int zero = 0;
  if (rank == 0) {
    MPI_Gatherv(unreadable, 0, MPI_CHAR, in, &one, &zero, MPI_CHAR, MPI_ROOT,
                intercomm);
  } else {
    MPI_Gatherv(out, 1, MPI_CHAR, unreadable, unreadable, unreadable, MPI_CHAR,
                rank == 1 ? MPI_PROC_NULL : 0, intercomm);
  }
  // World rank 2 comes first in `merged`, so the order there is world ranks 2,
  // 0, 1. The message goes from world rank 2 to world rank 1.
  MPI_Intercomm_merge(intercomm, rank != 2, &merged);
  if (rank == 2) MPI_Send(out, 30, MPI_CHAR, 2, 0, merged);
  if (rank == 1) MPI_Recv(in, 30, MPI_CHAR, 0, 0, merged, MPI_STATUS_IGNORE);
  MPI_Comm_free(&merged);
  MPI_Comm_free(&intercomm);
  MPI_Comm_free(&side);
}

// Neighbourhood collectives on two topologies: a distributed graph in which
// rank 0 sends to both other ranks, and a star with rank 2 at the centre.
static void Neighbours(MPI_Comm world) {
  MPI_Comm graph;
  const int first = 0;
  const int others[] = {2, 1};
  const int counts[] = {3, 5};
  const int weights[] = {1, 1};
  const MPI_Aint displs[] = {0, 64};
  const MPI_Datatype types[] = {MPI_INT, MPI_CHAR};
  const int own = rank == 2 ? 0 : 1;
  MPI_Dist_graph_create_adjacent(world, rank != 0, &first, weights,
                                 rank == 0 ? 2 : 0, others, weights,
                                 MPI_INFO_NULL, 0, &graph);
  MPI_Neighbor_alltoallw(out, counts, displs, types, in, &counts[own], displs,
                         &types[own], graph);
  MPI_Comm_free(&graph);

  MPI_Comm star;
  const int ends[] = {1, 2, 4};
  const int edges[] = {2, 2, 0, 1};
  MPI_Request request;
  MPI_Graph_create(world, kRanks, ends, edges, 0, &star);
  MPI_Ineighbor_allgather(out, 100, MPI_CHAR, in, 100, MPI_CHAR, star,
                          &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&star);
}

// Sends one message on a communicator made from an MPI 4 session.
static void Session(MPI_Comm world) {
  (void)world;
#if MPI_VERSION >= 4
  MPI_Session session;
  MPI_Group all;
  MPI_Comm made;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                             &made);
  if (rank == 0) MPI_Send_c(out, 40, MPI_CHAR, 2, 0, made);
  if (rank == 2) MPI_Recv_c(in, 40, MPI_CHAR, 0, 0, made, MPI_STATUS_IGNORE);
  MPI_Comm_free(&made);
  MPI_Group_free(&all);
  MPI_Session_finalize(&session);
#endif
}

// Runs on a single rank, which spawns two processes with `command`. They run
// this function too. The first child sends 50 bytes to the second on a merged
// communicator. Only the second child calls MPI_Comm_get_parent twice, and
// gpuprof must still give the communicator the same id in both children.
static void Spawn(MPI_Comm world, char** command) {
  MPI_Comm intercomm;
  MPI_Comm merged;
  MPI_Comm_get_parent(&intercomm);
  const int spawned = intercomm != MPI_COMM_NULL;
  if (!spawned) {
    MPI_Comm_spawn(command[0], command + 1, 2, MPI_INFO_NULL, 0, world,
                   &intercomm, MPI_ERRCODES_IGNORE);
  }
  if (rank == 1) MPI_Comm_get_parent(&intercomm);
  MPI_Intercomm_merge(intercomm, !spawned, &merged);
  if (spawned && rank == 0) MPI_Send(out, 50, MPI_CHAR, 1, 0, merged);
  if (rank == 1) MPI_Recv(in, 50, MPI_CHAR, 0, 0, merged, MPI_STATUS_IGNORE);
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(&intercomm);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(MPI_Comm world);
  } kCases[] = {{"truncated", Truncated},
                {"refused", FailedSends},
                {"refused-on-all", FailOnAll},
                {"refused-on-one", FailOnOne},
                {"freed-early", FreedEarly},
                {"nobody", NullPeer},
                {"spare-room", OversizedBuffers},
                {"freed-in-callback", FreedInCallback},
                {"in-place", InPlace},
                {"two-groups", Intercommunicator},
                {"neighbours", Neighbours},
                {"session", Session}};
  unreadable =
      mmap(NULL, kBufferBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset((void*)&garbage, 0x55, sizeof(MPI_Datatype));
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (size_t i = 0; i < sizeof(kCases) / sizeof(kCases[0]); ++i) {
    if (argc > 1 && strcmp(argv[1], kCases[i].name) == 0) {
      kCases[i].run(MPI_COMM_WORLD);
    }
  }
  if (argc > 1 && strcmp(argv[1], "spawn") == 0) {
    Spawn(MPI_COMM_WORLD, argv + 2);
  }
  return MPI_Finalize();
}
