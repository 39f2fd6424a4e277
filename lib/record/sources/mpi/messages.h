// The handlers of point-to-point calls.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_MESSAGES_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_MESSAGES_H_

#include <cstdint>

#include "record/sources/mpi/handle_registry.h"
#include "record/sources/mpi/handler.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

struct Envelope {
  int peer;
  int tag;
  MPI_Comm communicator;
};

// With a request they come after the call, and without one before it, so that a
// rank that hangs shows for whom it waits.
void NoteSend(const Call& call, const Envelope& to, int64_t count,
              MPI_Datatype type, Mode mode = Mode::kBlocking,
              MPI_Request request = {});
// Frees the number of a send that was noted before MPI refused it.
[[gnu::cold]] void NoteRefused(Envelope to, int64_t count, MPI_Datatype type);
void NoteReceive(const Call& call, const Envelope& from,
                 Mode mode = Mode::kBlocking, MPI_Request request = {},
                 bool has_status = true);

// The bytes count under the call `counted_as`, unless that is kNoId.
void NoteReceived(const Call& call, MPI_Comm communicator,
                  const MPI_Status& status, uint32_t counted_as);
// `taken` is null unless the probe has claimed the message.
void NoteProbed(const Call& call, MPI_Comm communicator,
                const MPI_Status& status, const MPI_Message* taken);
// Call it before MPI frees the handle.
Operation TakeProbed(const MPI_Message* message);

template <Mode kMode>
struct Sends {
  static constexpr bool kFrequent = true;
  static int Run(uint32_t name, auto real, const void* data, auto count,
                 MPI_Datatype type, int to, int tag, MPI_Comm communicator,
                 auto... request) {
    const Call call(name);
    if constexpr (kMode == Mode::kBlocking) {
      NoteSend(call, {to, tag, communicator}, count, type);
    }
    const int result =
        real(data, count, type, to, tag, communicator, request...);
    if constexpr (kMode == Mode::kBlocking) {
      if (result != MPI_SUCCESS) {
        NoteRefused({to, tag, communicator}, count, type);
      }
    } else if (result == MPI_SUCCESS) {
      NoteSend(call, {to, tag, communicator}, count, type, kMode, *request...);
    }
    return result;
  }
};

struct Receives {
  static constexpr bool kFrequent = true;
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    MPI_Comm communicator = At<5>(arguments...);
    NoteReceive(call, {At<3>(arguments...), At<4>(arguments...), communicator});
    MPI_Status status = {};
    const int result = WithStatus(status, real, arguments...);
    if (TookMessage(result)) NoteReceived(call, communicator, status, name);
    return result;
  }
};

template <Mode kMode>
struct PostsReceive {
  static constexpr bool kFrequent = true;
  static int Run(uint32_t name, auto real, void* data, auto count,
                 MPI_Datatype type, int from, int tag, MPI_Comm communicator,
                 MPI_Request* request) {
    const Call call(name);
    const int result =
        real(data, count, type, from, tag, communicator, request);
    if (result == MPI_SUCCESS) {
      NoteReceive(call, {from, tag, communicator}, kMode, *request);
    }
    return result;
  }
};

// The tag and the communicator follow the source.
template <Mode kMode, size_t kSource>
struct SendsAndReceives {
  static constexpr bool kFrequent = kMode == Mode::kBlocking;
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    const Envelope from = {At<kSource>(arguments...),
                           At<kSource + 1>(arguments...),
                           At<kSource + 2>(arguments...)};
    const Envelope to = {At<3>(arguments...), At<4>(arguments...),
                         from.communicator};
    NoteSend(call, to, At<1>(arguments...), At<2>(arguments...));
    int result = MPI_SUCCESS;
    if constexpr (kMode == Mode::kBlocking) {
      NoteReceive(call, from);
      MPI_Status status = {};
      result = WithStatus(status, real, arguments...);
      if (TookMessage(result)) {
        NoteReceived(call, from.communicator, status, kNoId);
      }
    } else {
      result = real(arguments...);
      // MPICH leaves the status of such a request empty.
      if (result == MPI_SUCCESS) {
        NoteReceive(call, from, kMode, *Last(arguments...),
                    /*has_status=*/false);
      }
    }
    if (!TookMessage(result)) {
      NoteRefused(to, At<1>(arguments...), At<2>(arguments...));
    }
    return result;
  }
};

// It stands at `kPlace` in the calls that have one.
template <size_t kPlace>
const MPI_Message* MessageIn(auto... arguments) {
  if constexpr (sizeof...(arguments) == kPlace + 2) {
    return At<kPlace>(arguments...);
  } else {
    return nullptr;
  }
}

struct Probes {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    MPI_Comm communicator = At<2>(arguments...);
    NoteReceive(call, {At<0>(arguments...), At<1>(arguments...), communicator});
    MPI_Status status = {};
    const int result = WithStatus(status, real, arguments...);
    if (result == MPI_SUCCESS) {
      NoteProbed(call, communicator, status, MessageIn<3>(arguments...));
    }
    return result;
  }
};

struct PollsForMessage {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const recorder::Poll poll;
    MPI_Status status = {};
    const int result = WithStatus(status, real, arguments...);
    if (result != MPI_SUCCESS || *At<3>(arguments...) == 0) {
      NoteEmptyPoll(name, poll);
    } else {
      NoteProbed(Call(name, poll), At<2>(arguments...), status,
                 MessageIn<4>(arguments...));
    }
    return result;
  }
};

template <Mode kMode>
struct ReceivesProbed {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    Operation probed = TakeProbed(At<3>(arguments...));
    const int result = real(arguments...);
    const bool took = TookMessage(result);
    if (took && result != MPI_SUCCESS) {
      probed.exchange.bytes = BytesOf(At<1>(arguments...), At<2>(arguments...));
    }
    WithBooks([&](HandleRegistry& books) {
      Operation taken = std::move(probed);  // It must end under the lock.
      if (!took || taken.communicator == nullptr) return;
      if constexpr (kMode == Mode::kBlocking) {
        taken.exchange.kind = Kind::kReceived;
        taken.exchange.name = name;
        call.Note(taken.exchange);
      } else {
        books.requests.Add(call, *Last(arguments...), std::move(taken), kMode);
      }
    });
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_MESSAGES_H_
