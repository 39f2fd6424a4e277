// The table of the MPI functions that are recorded, as an X macro. The file
// that includes it defines:
//   MPI3(NAME, HANDLER)        a function of MPI 3
//   MPI4(NAME, HANDLER)        a function that is new in MPI 4
//   MPI4_LARGE(NAME, HANDLER)  a large-count ("_c") form of MPI 4
// The handlers are in record/sources/mpi; see handler.h there. Numbers are
// zero-based indices of the MPI function's arguments.

// A function together with its large-count form.
#define LARGE(name, ...) MPI3(name, __VA_ARGS__) MPI4_LARGE(name##_c, __VA_ARGS__)
#define LARGE4(name, ...) MPI4(name, __VA_ARGS__) MPI4_LARGE(name##_c, __VA_ARGS__)
// SEND and COLLECTIVE each add the blocking form `name`, the form `nonblocking`
// and the persistent form `name`_init. `mode` is the Mode of the blocking send.
// `comm` is the index of the communicator argument, and `layout` is the class
// that computes the collective's sizes from its arguments.
#define SEND(name, nonblocking, mode)                 \
  LARGE(name, SendHandler<Mode::mode>)                \
  LARGE(nonblocking, SendHandler<Mode::kNonblocking>) \
  LARGE(name##_init, SendHandler<Mode::kPersistent>)
#define COLLECTIVE(name, nonblocking, comm, layout)                       \
  LARGE(name, CollectiveHandler<Mode::kBlocking, comm, layout>)           \
  LARGE(nonblocking, CollectiveHandler<Mode::kNonblocking, comm, layout>) \
  LARGE4(name##_init, CollectiveHandler<Mode::kPersistent, comm, layout>)

MPI3(Init, InitHandler)
MPI3(Init_thread, InitHandler)
MPI3(Finalize, FinalizeHandler)
MPI3(Abort, AbortHandler)

SEND(Send, Isend, kBlocking)
SEND(Bsend, Ibsend, kBuffered)
SEND(Rsend, Irsend, kBlocking)
SEND(Ssend, Issend, kBlocking)
LARGE(Recv, RecvHandler)
LARGE(Irecv, IrecvHandler<Mode::kNonblocking>)
LARGE(Recv_init, IrecvHandler<Mode::kPersistent>)
// The number in SendrecvHandler is the index of the source rank.
LARGE(Sendrecv, SendrecvHandler<Mode::kBlocking, 8>)
LARGE(Sendrecv_replace, SendrecvHandler<Mode::kBlocking, 5>)
LARGE4(Isendrecv, SendrecvHandler<Mode::kNonblocking, 8>)
LARGE4(Isendrecv_replace, SendrecvHandler<Mode::kNonblocking, 5>)
MPI3(Probe, ProbeHandler)
MPI3(Mprobe, ProbeHandler)
MPI3(Iprobe, IprobeHandler)
MPI3(Improbe, IprobeHandler)
LARGE(Mrecv, MrecvHandler<Mode::kBlocking>)
LARGE(Imrecv, MrecvHandler<Mode::kNonblocking>)
LARGE(Buffer_detach, TimingHandler)

MPI3(Start, StartHandler)
MPI3(Startall, StartHandler)
MPI3(Cancel, CancelHandler)
MPI3(Request_free, RequestFreeHandler)
MPI3(Wait, WaitHandler)
MPI3(Waitall, WaitallHandler)
MPI3(Waitany, WaitanyHandler)
MPI3(Waitsome, WaitsomeHandler)
MPI3(Test, TestHandler)
MPI3(Testall, TestallHandler)
MPI3(Testany, TestanyHandler)
MPI3(Testsome, TestsomeHandler)
MPI3(Request_get_status, PollHandler)

MPI3(Barrier, CollectiveHandler<Mode::kBlocking, 0, BarrierLayout>)
MPI3(Ibarrier, CollectiveHandler<Mode::kNonblocking, 0, BarrierLayout>)
MPI4(Barrier_init, CollectiveHandler<Mode::kPersistent, 0, BarrierLayout>)
COLLECTIVE(Bcast, Ibcast, 4, BcastLayout)
COLLECTIVE(Reduce, Ireduce, 6, ReduceLayout)
COLLECTIVE(Allreduce, Iallreduce, 5, ReductionLayout<Collective::kAllReduce>)
COLLECTIVE(Scan, Iscan, 5, ReductionLayout<Collective::kScan>)
COLLECTIVE(Exscan, Iexscan, 5, ReductionLayout<Collective::kScan>)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, 5, ReductionLayout<Collective::kReduceScatter>)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, 5, ReductionLayout<Collective::kReduceScatter>)
COLLECTIVE(Gather, Igather, 7, GatherLayout)
COLLECTIVE(Gatherv, Igatherv, 8, GathervLayout)
COLLECTIVE(Scatter, Iscatter, 7, ScatterLayout)
COLLECTIVE(Scatterv, Iscatterv, 8, ScattervLayout)
COLLECTIVE(Allgather, Iallgather, 6, UniformBlockLayout<Collective::kAllGather>)
COLLECTIVE(Allgatherv, Iallgatherv, 7, AllgathervLayout)
COLLECTIVE(Alltoall, Ialltoall, 6, UniformBlockLayout<Collective::kAllToAll>)
COLLECTIVE(Alltoallv, Ialltoallv, 8, AlltoallvLayout)
COLLECTIVE(Alltoallw, Ialltoallw, 8, AlltoallvLayout)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, 6, NeighborLayout<2>)
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, 7, NeighborLayout<2>)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, 6, NeighborLayout<2>)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, 8, NeighborLayout<3>)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, 8, NeighborLayout<3>)

// The number in these handlers is the index of the new communicator.
MPI3(Comm_dup, CommCreateHandler<CommOrigin::kDup, 1>)
MPI3(Comm_dup_with_info, CommCreateHandler<CommOrigin::kDup, 2>)
MPI3(Comm_idup, CommCreateHandler<CommOrigin::kIdup, 1>)
MPI4(Comm_idup_with_info, CommCreateHandler<CommOrigin::kIdup, 2>)
MPI3(Comm_create, CommCreateHandler<CommOrigin::kNewGroup, 2>)
MPI3(Comm_create_group, CommCreateHandler<CommOrigin::kFromGroup, 3>)
MPI3(Comm_split, CommCreateHandler<CommOrigin::kNewGroup, 3>)
MPI3(Comm_split_type, CommCreateHandler<CommOrigin::kNewGroup, 4>)
MPI3(Cart_create, CommCreateHandler<CommOrigin::kNewGroup, 5>)
MPI3(Cart_sub, CommCreateHandler<CommOrigin::kNewGroup, 2>)
MPI3(Graph_create, CommCreateHandler<CommOrigin::kNewGroup, 5>)
MPI3(Dist_graph_create, CommCreateHandler<CommOrigin::kNewGroup, 8>)
MPI3(Dist_graph_create_adjacent, CommCreateHandler<CommOrigin::kNewGroup, 9>)
MPI3(Intercomm_create, CommCreateHandler<CommOrigin::kNoCommonParent, 5>)
MPI3(Intercomm_merge, CommCreateHandler<CommOrigin::kNewGroup, 2>)
MPI3(Comm_accept, ParentlessCommHandler<4>)
MPI3(Comm_connect, ParentlessCommHandler<4>)
MPI3(Comm_spawn, ParentlessCommHandler<6>)
MPI3(Comm_spawn_multiple, ParentlessCommHandler<7>)
MPI3(Comm_get_parent, CommGetParentHandler)
MPI3(Comm_join, ParentlessCommHandler<1>)
MPI4(Comm_create_from_group, ParentlessCommHandler<4>)
MPI4(Intercomm_create_from_groups, ParentlessCommHandler<7>)
MPI3(Comm_free, CommFreeHandler)
MPI3(Comm_disconnect, CommFreeHandler)

// WinCreateHandler takes the indices of the communicator and the new window.
LARGE(Win_create, WinCreateHandler<4, 5>)
LARGE(Win_allocate, WinCreateHandler<3, 5>)
LARGE(Win_allocate_shared, WinCreateHandler<3, 5>)
MPI3(Win_create_dynamic, WinCreateHandler<1, 2>)
MPI3(Win_free, WinFreeHandler)
MPI3(Win_fence, WinFenceHandler)
// RmaHandler takes the indices of the count, datatype, target rank and window.
LARGE(Put, RmaHandler<Kind::kPut, 1, 2, 3, 7>)
LARGE(Rput, RmaHandler<Kind::kPut, 1, 2, 3, 7>)
LARGE(Get, RmaHandler<Kind::kGet, 5, 6, 3, 7>)
LARGE(Rget, RmaHandler<Kind::kGet, 5, 6, 3, 7>)
LARGE(Accumulate, RmaHandler<Kind::kPut, 1, 2, 3, 8>)
LARGE(Raccumulate, RmaHandler<Kind::kPut, 1, 2, 3, 8>)
LARGE(Get_accumulate, RmaHandler<Kind::kGet, 8, 9, 6, 11>)
LARGE(Rget_accumulate, RmaHandler<Kind::kGet, 8, 9, 6, 11>)
MPI3(Fetch_and_op, RmaHandler<Kind::kGet, kOneElement, 2, 3, 6>)
MPI3(Compare_and_swap, RmaHandler<Kind::kGet, kOneElement, 3, 4, 6>)
MPI3(Win_post, TimingHandler)
MPI3(Win_start, TimingHandler)
MPI3(Win_complete, TimingHandler)
MPI3(Win_wait, TimingHandler)
MPI3(Win_test, PollHandler)
MPI3(Win_lock, TimingHandler)
MPI3(Win_lock_all, TimingHandler)
MPI3(Win_unlock, TimingHandler)
MPI3(Win_unlock_all, TimingHandler)
MPI3(Win_flush, TimingHandler)
MPI3(Win_flush_all, TimingHandler)
MPI3(Win_flush_local, TimingHandler)
MPI3(Win_flush_local_all, TimingHandler)
// A program that polls shared memory calls MPI_Win_sync in a loop.
MPI3(Win_sync, PollHandler)

MPI3(File_open, FileOpenHandler)
MPI3(File_close, TimingHandler)
MPI3(File_delete, TimingHandler)
MPI3(File_get_position_shared, TimingHandler)
MPI3(File_get_size, TimingHandler)
MPI3(File_preallocate, TimingHandler)
MPI3(File_seek, TimingHandler)
MPI3(File_seek_shared, TimingHandler)
MPI3(File_set_atomicity, TimingHandler)
MPI3(File_set_info, TimingHandler)
MPI3(File_set_size, TimingHandler)
MPI3(File_set_view, TimingHandler)
MPI3(File_sync, TimingHandler)
// All forms of MPI_File_read or MPI_File_write. The number in FileIoHandler is
// the index of the count.
#define FILE_ACCESS(verb)                                                  \
  LARGE(File_##verb, FileIoHandler<Mode::kBlocking, 2>)                    \
  LARGE(File_##verb##_all, FileIoHandler<Mode::kBlocking, 2>)              \
  LARGE(File_##verb##_shared, FileIoHandler<Mode::kBlocking, 2>)           \
  LARGE(File_##verb##_ordered, FileIoHandler<Mode::kBlocking, 2>)          \
  LARGE(File_##verb##_at, FileIoHandler<Mode::kBlocking, 3>)               \
  LARGE(File_##verb##_at_all, FileIoHandler<Mode::kBlocking, 3>)           \
  LARGE(File_i##verb, FileIoHandler<Mode::kNonblocking, 2>)                \
  LARGE(File_i##verb##_all, FileIoHandler<Mode::kNonblocking, 2>)          \
  LARGE(File_i##verb##_shared, FileIoHandler<Mode::kNonblocking, 2>)       \
  LARGE(File_i##verb##_at, FileIoHandler<Mode::kNonblocking, 3>)           \
  LARGE(File_i##verb##_at_all, FileIoHandler<Mode::kNonblocking, 3>)       \
  LARGE(File_##verb##_all_begin, FileIoHandler<Mode::kNonblocking, 2>)     \
  LARGE(File_##verb##_ordered_begin, FileIoHandler<Mode::kNonblocking, 2>) \
  LARGE(File_##verb##_at_all_begin, FileIoHandler<Mode::kNonblocking, 3>)  \
  MPI3(File_##verb##_all_end, TimingHandler)                               \
  MPI3(File_##verb##_ordered_end, TimingHandler)                           \
  MPI3(File_##verb##_at_all_end, TimingHandler)
FILE_ACCESS(read)
FILE_ACCESS(write)

#undef FILE_ACCESS
#undef COLLECTIVE
#undef SEND
#undef LARGE4
#undef LARGE
