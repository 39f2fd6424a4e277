// Calls each family of MPI functions on four ranks. Each call has a distinct
// size, so tests/e2e/test_mpi.py can check its bytes in the trace. The program
// does not link gpuprof, and checks its own MPI results. With any argument it
// skips one-sided communication, I/O and failing calls.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRanks = 4, kBufferBytes = 4096 };

static int rank;
static int next;
static int previous;
static char out[kBufferBytes];
static char in[kBufferBytes];

static void Require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "rank %d: wrong %s\n", rank, what);
  abort();
}

static int BytesIn(const MPI_Status* status) {
  int bytes = 0;
  MPI_Get_count(status, MPI_BYTE, &bytes);
  return bytes;
}

// Blocking sends and receives around the ring of ranks. The messages are small,
// so this relies on MPI buffering each MPI_Send.
static void Blocking(MPI_Comm world) {
  MPI_Status status;
  MPI_Send(out, 10, MPI_CHAR, next, 1, world);
  MPI_Recv(in, kBufferBytes, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, world,
           &status);
  Require(status.MPI_SOURCE == previous && BytesIn(&status) == 10, "status");
  MPI_Barrier(world);
  MPI_Sendrecv(out, 5, MPI_INT, next, 2, in, 100, MPI_INT, previous, 2, world,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(in, 30, MPI_CHAR, next, 3, previous, 3, world, &status);
  MPI_Send(out, 999, MPI_CHAR, MPI_PROC_NULL, 0, world);
  MPI_Recv(in, 999, MPI_CHAR, MPI_PROC_NULL, 0, world, MPI_STATUS_IGNORE);

  MPI_Datatype strided;
  MPI_Type_vector(4, 2, 3, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_Send(out, 1, strided, next, 4, world);
  MPI_Probe(previous, 4, world, MPI_STATUS_IGNORE);
  MPI_Recv(in, 8, MPI_INT, previous, 4, world, MPI_STATUS_IGNORE);
  MPI_Type_free(&strided);

  MPI_Message message;
  MPI_Send(out, 50, MPI_CHAR, next, 5, world);
  MPI_Mprobe(MPI_ANY_SOURCE, 5, world, &message, &status);
  MPI_Mrecv(in, 50, MPI_CHAR, &message, MPI_STATUS_IGNORE);
}

static void WithRequests(MPI_Comm world) {
  MPI_Request requests[2];
  MPI_Irecv(in, kBufferBytes, MPI_CHAR, MPI_ANY_SOURCE, 6, world, &requests[0]);
  MPI_Issend(out, 60, MPI_CHAR, next, 6, world, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

  // gpuprof matches sends and receives by numbering the messages of each peer
  // and tag. The cancelled receive must not use up a number.
  MPI_Irecv(in, kBufferBytes, MPI_CHAR, previous, 7, world, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Barrier(world);
  MPI_Irecv(in, kBufferBytes, MPI_CHAR, previous, 7, world, &requests[0]);
  MPI_Isend(out, 70, MPI_CHAR, next, 7, world, &requests[1]);
  int index = 0;
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  for (int done = 0; !done;) {
    MPI_Test(&requests[1 - index], &done, MPI_STATUS_IGNORE);
  }

  MPI_Recv_init(in, kBufferBytes, MPI_CHAR, previous, 8, world, &requests[0]);
  MPI_Send_init(out, 80, MPI_CHAR, next, 8, world, &requests[1]);
  for (int round = 0; round < 3; ++round) {
    MPI_Start(&requests[0]);
    MPI_Startall(1, &requests[1]);
    int indices[2];
    for (int left = 2, ended = 0; left > 0; left -= ended) {
      MPI_Waitsome(2, requests, &ended, indices, MPI_STATUSES_IGNORE);
    }
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

// Sends messages on a split and duplicated communicator (ranks 0 and 2, and
// ranks 1 and 3), and on an intercommunicator between those halves.
static void OtherCommunicators(MPI_Comm world) {
  MPI_Comm half;
  MPI_Comm copy;
  MPI_Comm intercomm;
  MPI_Comm_split(world, rank % 2, -rank, &half);
  MPI_Comm_dup(half, &copy);
  int local_rank = 0;
  MPI_Comm_rank(copy, &local_rank);
  MPI_Sendrecv(out, 100, MPI_CHAR, 1 - local_rank, 0, in, kBufferBytes,
               MPI_CHAR, 1 - local_rank, 0, copy, MPI_STATUS_IGNORE);
  // The split reversed the order, so the leaders of the halves are world ranks
  // 2 and 3.
  MPI_Intercomm_create(half, 0, world, rank % 2 == 0 ? 3 : 2, 9, &intercomm);
  if (rank % 2 == 1) MPI_Send(out, 200, MPI_CHAR, local_rank, 0, intercomm);
  if (rank % 2 == 0) {
    MPI_Recv(in, kBufferBytes, MPI_CHAR, local_rank, 0, intercomm,
             MPI_STATUS_IGNORE);
  }
  MPI_Barrier(intercomm);
  MPI_Comm_free(&intercomm);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&half);
}

static void Collectives(MPI_Comm world) {
  int counts[kRanks];
  int own_counts[kRanks];
  int displs[kRanks];
  for (int i = 0; i < kRanks; ++i) {
    counts[i] = i + 1;
    own_counts[i] = rank + 1;
    displs[i] = 16 * i;
  }
  int sum = rank;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, world);
  Require(sum == 6, "sum");
  MPI_Bcast(in, 11, MPI_CHAR, 1, world);
  MPI_Reduce(out, in, 3, MPI_INT, MPI_SUM, 2, world);
  MPI_Scan(out, in, 4, MPI_INT, MPI_SUM, world);
  // Arguments that MPI ignores on a rank may be invalid there.
  MPI_Gather(rank == 3 ? MPI_IN_PLACE : out, rank == 3 ? -1 : 13, MPI_CHAR, in,
             13, rank == 3 ? MPI_CHAR : MPI_DATATYPE_NULL, 3, world);
  MPI_Gatherv(out, rank + 1, MPI_CHAR, in, rank == 0 ? counts : NULL, displs,
              MPI_CHAR, 0, world);
  MPI_Scatter(out, 14, MPI_CHAR, in, 14, MPI_CHAR, 0, world);
  MPI_Scatterv(out, counts, displs, MPI_CHAR, in, rank + 1, MPI_CHAR, 0, world);
  MPI_Allgather(out, 15, MPI_CHAR, in, 15, MPI_CHAR, world);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, displs,
                 MPI_CHAR, world);
  MPI_Alltoall(out, 17, MPI_CHAR, in, 17, MPI_CHAR, world);
  MPI_Alltoallv(out, counts, displs, MPI_CHAR, in, own_counts, displs, MPI_CHAR,
                world);
  MPI_Reduce_scatter_block(out, in, 5, MPI_INT, MPI_SUM, world);
  MPI_Request request;
  MPI_Iallreduce(out, in, 6, MPI_INT, MPI_SUM, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  MPI_Comm line;
  const int length = kRanks;
  const int periodic = 0;
  MPI_Cart_create(world, 1, &length, &periodic, 0, &line);
  MPI_Neighbor_alltoall(out, 19, MPI_CHAR, in, 19, MPI_CHAR, line);
  MPI_Comm_free(&line);
#if MPI_VERSION >= 4
  MPI_Bcast_init(in, 21, MPI_CHAR, 0, world, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  MPI_Allreduce_c(out, in, 7, MPI_INT, MPI_SUM, world);
#endif
}

static void OneSided(MPI_Comm world) {
  MPI_Win window;
  char* base = NULL;
  MPI_Win_allocate(kBufferBytes, 1, MPI_INFO_NULL, world, (void*)&base,
                   &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, 300, MPI_CHAR, next, 0, 300, MPI_CHAR, window);
  MPI_Get(in, 40, MPI_CHAR, next, 1000, 40, MPI_CHAR, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void Files(MPI_Comm world) {
  MPI_File file;
  MPI_File_open(world, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                &file);
  MPI_File_write_at_all(file, (MPI_Offset)rank * 500, out, 500, MPI_CHAR,
                        MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(world);
  // The file has 4 x 500 bytes, so this reads only 100.
  MPI_File_read_at(file, 1900, in, 500, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
  MPI_File_close(&file);
}

// Makes two sends that must fail: one to a rank that does not exist, and one
// with a null datatype.
static void Errors(MPI_Comm world) {
  MPI_Comm returns_errors;
  MPI_Comm_dup(world, &returns_errors);
  MPI_Comm_set_errhandler(returns_errors, MPI_ERRORS_RETURN);
  Require(MPI_Send(out, 1, MPI_CHAR, 99, 0, returns_errors) != MPI_SUCCESS,
          "result");
  Require(
      MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, returns_errors) != MPI_SUCCESS,
      "result");
  MPI_Comm_free(&returns_errors);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  next = (rank + 1) % kRanks;
  previous = (rank + kRanks - 1) % kRanks;
  Blocking(MPI_COMM_WORLD);
  WithRequests(MPI_COMM_WORLD);
  OtherCommunicators(MPI_COMM_WORLD);
  Collectives(MPI_COMM_WORLD);
  if (argc == 1) {
    OneSided(MPI_COMM_WORLD);
    Files(MPI_COMM_WORLD);
    Errors(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
