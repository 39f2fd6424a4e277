// The one table of the MPI functions that are recorded. Its user defines
// MPI3(NAME, HANDLER) and MPI4(NAME, HANDLER), by the standard that has them, and
// MPI4_LARGE(NAME, HANDLER) for MPI 4's forms with large counts.
// The handlers are in sources/mpi, and their numbers are the places of
// arguments, from zero.

// With its form for large counts.
#define LARGE(name, ...) MPI3(name, __VA_ARGS__) MPI4_LARGE(name##_c, __VA_ARGS__)
#define LARGE4(name, ...) MPI4(name, __VA_ARGS__) MPI4_LARGE(name##_c, __VA_ARGS__)
#define SEND(name, nonblocking, mode)       \
  LARGE(name, Sends<Mode::mode>)            \
  LARGE(nonblocking, Sends<Mode::kPosted>)  \
  LARGE(name##_init, Sends<Mode::kPersistent>)
#define COLLECTIVE(name, nonblocking, comm, shape)            \
  LARGE(name, Collects<Mode::kBlocking, comm, shape>)         \
  LARGE(nonblocking, Collects<Mode::kPosted, comm, shape>)    \
  LARGE4(name##_init, Collects<Mode::kPersistent, comm, shape>)

MPI3(Init, Initialises)
MPI3(Init_thread, Initialises)
MPI3(Finalize, Finalises)
MPI3(Abort, Aborts)

SEND(Send, Isend, kBlocking)
SEND(Bsend, Ibsend, kBuffered)
SEND(Rsend, Irsend, kBlocking)
SEND(Ssend, Issend, kBlocking)
LARGE(Recv, Receives)
LARGE(Irecv, PostsReceive<Mode::kPosted>)
LARGE(Recv_init, PostsReceive<Mode::kPersistent>)
LARGE(Sendrecv, SendsAndReceives<Mode::kBlocking, 8>)
LARGE(Sendrecv_replace, SendsAndReceives<Mode::kBlocking, 5>)
LARGE4(Isendrecv, SendsAndReceives<Mode::kPosted, 8>)
LARGE4(Isendrecv_replace, SendsAndReceives<Mode::kPosted, 5>)
MPI3(Probe, Probes)
MPI3(Mprobe, Probes)
MPI3(Iprobe, PollsForMessage)
MPI3(Improbe, PollsForMessage)
LARGE(Mrecv, ReceivesProbed<Mode::kBlocking>)
LARGE(Imrecv, ReceivesProbed<Mode::kPosted>)
LARGE(Buffer_detach, Timed)

MPI3(Start, Starts)
MPI3(Startall, Starts)
MPI3(Cancel, Cancels)
MPI3(Request_free, FreesRequest)
MPI3(Wait, Waits)
MPI3(Waitall, WaitsForAll)
MPI3(Waitany, WaitsForAny)
MPI3(Waitsome, CompletesSome<false>)
MPI3(Test, Tests)
MPI3(Testall, TestsAll)
MPI3(Testany, TestsAny)
MPI3(Testsome, CompletesSome<true>)
MPI3(Request_get_status, OnlyPolls)

MPI3(Barrier, Collects<Mode::kBlocking, 0, Barrier>)
MPI3(Ibarrier, Collects<Mode::kPosted, 0, Barrier>)
MPI4(Barrier_init, Collects<Mode::kPersistent, 0, Barrier>)
COLLECTIVE(Bcast, Ibcast, 4, Broadcast)
COLLECTIVE(Reduce, Ireduce, 6, Reduce)
COLLECTIVE(Allreduce, Iallreduce, 5, Combine<Collective::kAllReduce>)
COLLECTIVE(Scan, Iscan, 5, Combine<Collective::kScan>)
COLLECTIVE(Exscan, Iexscan, 5, Combine<Collective::kScan>)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, 5, Combine<Collective::kReduceScatter>)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, 5, Combine<Collective::kReduceScatter>)
COLLECTIVE(Gather, Igather, 7, Gather)
COLLECTIVE(Gatherv, Igatherv, 8, GatherV)
COLLECTIVE(Scatter, Iscatter, 7, Scatter)
COLLECTIVE(Scatterv, Iscatterv, 8, ScatterV)
COLLECTIVE(Allgather, Iallgather, 6, ToAll<Collective::kAllGather>)
COLLECTIVE(Allgatherv, Iallgatherv, 7, AllGatherV)
COLLECTIVE(Alltoall, Ialltoall, 6, ToAll<Collective::kAllToAll>)
COLLECTIVE(Alltoallv, Ialltoallv, 8, Uneven)
COLLECTIVE(Alltoallw, Ialltoallw, 8, Uneven)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, 6, ToNeighbours<2>)
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, 7, ToNeighbours<2>)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, 6, ToNeighbours<2>)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, 8, ToNeighbours<3>)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, 8, ToNeighbours<3>)

MPI3(Comm_dup, Makes<Kin::kCopy, 1>)
MPI3(Comm_dup_with_info, Makes<Kin::kCopy, 2>)
MPI3(Comm_idup, Makes<Kin::kLateCopy, 1>)
MPI4(Comm_idup_with_info, Makes<Kin::kLateCopy, 2>)
MPI3(Comm_create, Makes<Kin::kPart, 2>)
MPI3(Comm_create_group, Makes<Kin::kByGroup, 3>)
MPI3(Comm_split, Makes<Kin::kPart, 3>)
MPI3(Comm_split_type, Makes<Kin::kPart, 4>)
MPI3(Cart_create, Makes<Kin::kPart, 5>)
MPI3(Cart_sub, Makes<Kin::kPart, 2>)
MPI3(Graph_create, Makes<Kin::kPart, 5>)
MPI3(Dist_graph_create, Makes<Kin::kPart, 8>)
MPI3(Dist_graph_create_adjacent, Makes<Kin::kPart, 9>)
MPI3(Intercomm_create, Makes<Kin::kBridge, 5>)
MPI3(Intercomm_merge, Makes<Kin::kPart, 2>)
MPI3(Comm_accept, MakesForeign<4>)
MPI3(Comm_connect, MakesForeign<4>)
MPI3(Comm_spawn, MakesForeign<6>)
MPI3(Comm_spawn_multiple, MakesForeign<7>)
MPI3(Comm_get_parent, FindsParent)
MPI3(Comm_join, MakesForeign<1>)
MPI4(Comm_create_from_group, MakesForeign<4>)
MPI4(Intercomm_create_from_groups, MakesForeign<7>)
MPI3(Comm_free, FreesCommunicator)
MPI3(Comm_disconnect, FreesCommunicator)

LARGE(Win_create, MakesWindow<4, 5>)
LARGE(Win_allocate, MakesWindow<3, 5>)
LARGE(Win_allocate_shared, MakesWindow<3, 5>)
MPI3(Win_create_dynamic, MakesWindow<1, 2>)
MPI3(Win_free, FreesWindow)
MPI3(Win_fence, Fences)
LARGE(Put, Accesses<Kind::kPut, 1, 2, 3, 7>)
LARGE(Rput, Accesses<Kind::kPut, 1, 2, 3, 7>)
LARGE(Get, Accesses<Kind::kGet, 5, 6, 3, 7>)
LARGE(Rget, Accesses<Kind::kGet, 5, 6, 3, 7>)
LARGE(Accumulate, Accesses<Kind::kPut, 1, 2, 3, 8>)
LARGE(Raccumulate, Accesses<Kind::kPut, 1, 2, 3, 8>)
LARGE(Get_accumulate, Accesses<Kind::kGet, 8, 9, 6, 11>)
LARGE(Rget_accumulate, Accesses<Kind::kGet, 8, 9, 6, 11>)
MPI3(Fetch_and_op, Accesses<Kind::kGet, kOneElement, 2, 3, 6>)
MPI3(Compare_and_swap, Accesses<Kind::kGet, kOneElement, 3, 4, 6>)
MPI3(Win_post, Timed)
MPI3(Win_start, Timed)
MPI3(Win_complete, Timed)
MPI3(Win_wait, Timed)
MPI3(Win_test, OnlyPolls)
MPI3(Win_lock, Timed)
MPI3(Win_lock_all, Timed)
MPI3(Win_unlock, Timed)
MPI3(Win_unlock_all, Timed)
MPI3(Win_flush, Timed)
MPI3(Win_flush_all, Timed)
MPI3(Win_flush_local, Timed)
MPI3(Win_flush_local_all, Timed)
// A program that watches shared memory calls it in a loop.
MPI3(Win_sync, OnlyPolls)

MPI3(File_open, OpensFile)
MPI3(File_close, Timed)
MPI3(File_delete, Timed)
MPI3(File_get_position_shared, Timed)
MPI3(File_get_size, Timed)
MPI3(File_preallocate, Timed)
MPI3(File_seek, Timed)
MPI3(File_seek_shared, Timed)
MPI3(File_set_atomicity, Timed)
MPI3(File_set_info, Timed)
MPI3(File_set_size, Timed)
MPI3(File_set_view, Timed)
MPI3(File_sync, Timed)
#define FILE_ACCESS(verb)                                         \
  LARGE(File_##verb, UsesFile<Mode::kBlocking, 2>)                \
  LARGE(File_##verb##_all, UsesFile<Mode::kBlocking, 2>)          \
  LARGE(File_##verb##_shared, UsesFile<Mode::kBlocking, 2>)       \
  LARGE(File_##verb##_ordered, UsesFile<Mode::kBlocking, 2>)      \
  LARGE(File_##verb##_at, UsesFile<Mode::kBlocking, 3>)           \
  LARGE(File_##verb##_at_all, UsesFile<Mode::kBlocking, 3>)       \
  LARGE(File_i##verb, UsesFile<Mode::kPosted, 2>)                 \
  LARGE(File_i##verb##_all, UsesFile<Mode::kPosted, 2>)           \
  LARGE(File_i##verb##_shared, UsesFile<Mode::kPosted, 2>)        \
  LARGE(File_i##verb##_at, UsesFile<Mode::kPosted, 3>)            \
  LARGE(File_i##verb##_at_all, UsesFile<Mode::kPosted, 3>)        \
  LARGE(File_##verb##_all_begin, UsesFile<Mode::kPosted, 2>)      \
  LARGE(File_##verb##_ordered_begin, UsesFile<Mode::kPosted, 2>)  \
  LARGE(File_##verb##_at_all_begin, UsesFile<Mode::kPosted, 3>)   \
  MPI3(File_##verb##_all_end, Timed)                              \
  MPI3(File_##verb##_ordered_end, Timed)                          \
  MPI3(File_##verb##_at_all_end, Timed)
FILE_ACCESS(read)
FILE_ACCESS(write)

#undef FILE_ACCESS
#undef COLLECTIVE
#undef SEND
#undef LARGE4
#undef LARGE
