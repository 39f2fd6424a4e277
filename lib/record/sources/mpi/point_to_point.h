// The handlers of MPI's point-to-point calls: sends, receives and probes. Each
// handler's Run(name, real, args...) records one call and forwards it to
// `real`, the PMPI function; see handler.h.
//
// Sends and receives get sequence numbers, counted per communicator, peer and
// tag, so that the analysis can match the nth send with the nth receive.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_POINT_TO_POINT_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_POINT_TO_POINT_H_

#include <cstdint>

#include "record/sources/mpi/handle_registry.h"
#include "record/sources/mpi/handler.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// The destination of a send, or the source of a receive. `peer` is a rank in
// `comm`. For a receive, `peer` and `tag` may be wildcards.
struct Envelope {
  int peer;
  int tag;
  MPI_Comm comm;
};

// Call RecordSend() and RecordReceive() before a blocking MPI call, so that the
// trace of a hung rank shows which peer it waits for. If the MPI call returns a
// request, call these functions after the MPI call instead, and pass the
// request.
void RecordSend(const MpiCall& call, const Envelope& dest, int64_t count,
                MPI_Datatype type, Mode mode = Mode::kBlocking,
                MPI_Request request = {});
// Takes back the sequence number of a send that MPI rejected after
// RecordSend().
[[gnu::cold]] void UndoSend(Envelope dest, int64_t count, MPI_Datatype type);
// Records that a receive was posted. `has_status` is false if the MPI_Status at
// the request's completion will not describe the message, as for MPI_Isendrecv.
void RecordReceive(const MpiCall& call, const Envelope& source,
                   Mode mode = Mode::kBlocking, MPI_Request request = {},
                   bool has_status = true);

// Records the message that a blocking receive got. Its bytes are attributed to
// the MPI function with the name id `function`, unless that is kNoId.
void RecordReceived(const MpiCall& call, MPI_Comm handle,
                    const MPI_Status& status, uint32_t function);
// Records the message that a probe found. `message` is null except for a
// matching probe (MPI_Mprobe, MPI_Improbe), which also claims the message.
void RecordProbed(const MpiCall& call, MPI_Comm handle,
                  const MPI_Status& status, const MPI_Message* message);
// Removes and returns the operation for a matched message. Call this before
// MPI_Mrecv frees the handle.
Operation TakeProbed(const MPI_Message* message);

// All forms of send. `kMode` (requests.h) says whether the send is blocking,
// buffered, nonblocking or persistent. The parameter pack `request` is empty
// for a blocking or buffered send.
template <Mode kMode>
struct SendHandler {
  static constexpr bool kIsHot = true;
  static int Run(uint32_t name, auto real, const void* buf, auto count,
                 MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                 auto... request) {
    const MpiCall call(name);
    if constexpr (kMode == Mode::kBlocking) {
      RecordSend(call, {dest, tag, comm}, count, type);
    }
    const int result = real(buf, count, type, dest, tag, comm, request...);
    if constexpr (kMode == Mode::kBlocking) {
      if (result != MPI_SUCCESS) UndoSend({dest, tag, comm}, count, type);
    } else if (result == MPI_SUCCESS) {
      RecordSend(call, {dest, tag, comm}, count, type, kMode, *request...);
    }
    return result;
  }
};

// MPI_Recv(buf, count, datatype, source, tag, comm, status).
struct RecvHandler {
  static constexpr bool kIsHot = true;
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    MPI_Comm comm = Arg<5>(args...);
    RecordReceive(call, {Arg<3>(args...), Arg<4>(args...), comm});
    MPI_Status status = {};
    const int result = CallWithStatus(status, real, args...);
    if (ConsumedMessage(result)) RecordReceived(call, comm, status, name);
    return result;
  }
};

// MPI_Irecv and MPI_Recv_init.
template <Mode kMode>
struct IrecvHandler {
  static constexpr bool kIsHot = true;
  static int Run(uint32_t name, auto real, void* buf, auto count,
                 MPI_Datatype type, int source, int tag, MPI_Comm comm,
                 MPI_Request* request) {
    const MpiCall call(name);
    const int result = real(buf, count, type, source, tag, comm, request);
    if (result == MPI_SUCCESS) {
      RecordReceive(call, {source, tag, comm}, kMode, *request);
    }
    return result;
  }
};

// MPI_Sendrecv and its variants. `kSourceArg` is the index of the source
// argument; the next two arguments are the receive tag and the communicator.
// Arguments 1 to 4 are the send's count, datatype, destination and tag. The
// received bytes are attributed to no function, so the call's size is that of
// its send.
template <Mode kMode, size_t kSourceArg>
struct SendrecvHandler {
  static constexpr bool kIsHot = kMode == Mode::kBlocking;
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    const Envelope source = {Arg<kSourceArg>(args...),
                             Arg<kSourceArg + 1>(args...),
                             Arg<kSourceArg + 2>(args...)};
    const Envelope dest = {Arg<3>(args...), Arg<4>(args...), source.comm};
    RecordSend(call, dest, Arg<1>(args...), Arg<2>(args...));
    int result = MPI_SUCCESS;
    if constexpr (kMode == Mode::kBlocking) {
      RecordReceive(call, source);
      MPI_Status status = {};
      result = CallWithStatus(status, real, args...);
      if (ConsumedMessage(result)) {
        RecordReceived(call, source.comm, status, kNoId);
      }
    } else {
      result = real(args...);
      // MPICH leaves the status of an MPI_Isendrecv request empty.
      if (result == MPI_SUCCESS) {
        RecordReceive(call, source, kMode, *LastArg(args...),
                      /*has_status=*/false);
      }
    }
    if (!ConsumedMessage(result)) {
      UndoSend(dest, Arg<1>(args...), Arg<2>(args...));
    }
    return result;
  }
};

// Returns the MPI_Message argument at `kIndex` for a matching probe, and null
// for a plain probe, which has one argument fewer.
template <size_t kIndex>
const MPI_Message* MessageArg(auto... args) {
  if constexpr (sizeof...(args) == kIndex + 2) {
    return Arg<kIndex>(args...);
  } else {
    return nullptr;
  }
}

// MPI_Probe and MPI_Mprobe: (source, tag, comm, [message,] status).
struct ProbeHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    MPI_Comm comm = Arg<2>(args...);
    RecordReceive(call, {Arg<0>(args...), Arg<1>(args...), comm});
    MPI_Status status = {};
    const int result = CallWithStatus(status, real, args...);
    if (result == MPI_SUCCESS) {
      RecordProbed(call, comm, status, MessageArg<3>(args...));
    }
    return result;
  }
};

// MPI_Iprobe and MPI_Improbe: (source, tag, comm, flag, [message,] status).
struct IprobeHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const recorder::Poll poll;
    MPI_Status status = {};
    const int result = CallWithStatus(status, real, args...);
    if (result != MPI_SUCCESS || *Arg<3>(args...) == 0) {
      RecordEmptyPoll(name, poll);
    } else {
      RecordProbed(MpiCall(name, poll), Arg<2>(args...), status,
                   MessageArg<4>(args...));
    }
    return result;
  }
};

// MPI_Mrecv and MPI_Imrecv: (buf, count, datatype, message, status or request).
template <Mode kMode>
struct MrecvHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    Operation probed = TakeProbed(Arg<3>(args...));
    const int result = real(args...);
    const bool consumed = ConsumedMessage(result);
    // A truncated receive got only as many bytes as its buffer holds.
    if (consumed && result != MPI_SUCCESS) {
      probed.event.bytes = BufferBytes(Arg<1>(args...), Arg<2>(args...));
    }
    WithRegistry([&](HandleRegistry& registry) {
      // The operation holds a RefCounted, so it must be destroyed under the
      // lock.
      Operation op = std::move(probed);
      if (!consumed || op.comm == nullptr) return;
      if constexpr (kMode == Mode::kBlocking) {
        op.event.kind = Kind::kReceived;
        op.event.name = name;
        call.Record(op.event);
      } else {
        registry.requests.Add(call, *LastArg(args...), std::move(op), kMode);
      }
    });
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_POINT_TO_POINT_H_
