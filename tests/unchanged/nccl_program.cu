// Imitates one of four ranks that use NCCL: it emits NCCL's NVTX ranges and
// payloads, and launches empty kernels with NCCL's names. The environment
// variable RANK selects the rank. An optional argument adds that many
// all-reduces, and USE_GRAPH adds those of a CUDA graph. Schema ids and payload
// layouts are NCCL's.
#define NVTX_EXT_PAYLOAD_COMPATID 0x0103  // As in NCCL's copy of the header.
#include <nvtx3/nvToolsExtPayload.h>

#include <cstdint>
#include <cstdlib>

static __global__ void ncclDevKernel_AllReduce() {}
static __global__ void ncclDevKernel_AllGather() {}
static __global__ void ncclDevKernel_SendRecv() {}

namespace {

constexpr uint64_t kCommunicator = 0xC0FFEE;
// The id of the first of two communicators that a split creates.
constexpr uint64_t kHalves = 0xBEEF;
constexpr int kRanks = 4;

// The payload of a collective or point-to-point call.
struct Operation {
  uint64_t communicator;
  size_t bytes;
  int peer;
};

// An NVTX range in the domain "NCCL", which stays open until Pop().
class Range {
 public:
  explicit Range(const char* name, const nvtxPayloadData_t* payload = nullptr) {
    nvtxEventAttributes_t attributes = {};
    attributes.version = NVTX_VERSION;
    attributes.size = sizeof(attributes);
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain_, name);
    if (payload != nullptr) {
      attributes.payloadType = NVTX_PAYLOAD_TYPE_EXT;
      attributes.reserved0 = 1;
      attributes.payload.ullValue = reinterpret_cast<uintptr_t>(payload);
    }
    nvtxDomainRangePushEx(domain_, &attributes);
  }
  void Pop() { nvtxDomainRangePop(domain_); }
  void Pop(const nvtxPayloadData_t& payload) {
    nvtxRangePopPayload(domain_, &payload, 1);
  }

 private:
  nvtxDomainHandle_t domain_ = nvtxDomainCreateA("NCCL");
};

// Opens the range of an NCCL call, with an Operation as its payload. `schema`
// is NCCL's id for the payload's layout, counted from 1 << 24. The payload of
// an all-gather (4) has no third field, and so only 16 bytes.
Range Begin(const char* name, uint64_t schema, size_t bytes, int peer = 0,
            uint64_t communicator = kCommunicator) {
  const Operation operation = {communicator, bytes, peer};
  const nvtxPayloadData_t payload = {
      (1 << 24) + schema, schema == 4 ? 16 : sizeof(operation), &operation};
  return Range(name, &payload);
}

// Captures one all-reduce of 2 MiB into a CUDA graph, and launches that 3
// times.
void ReplayAllReduce(int member) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  nvtxRangePushA("captured");
  Range range = Begin("ncclAllReduce", 5, 2 << 20);
  ncclDevKernel_AllReduce<<<member == 0 ? 500 : 2000, 32, 0, stream>>>();
  range.Pop();
  nvtxRangePop();
  cudaGraph_t graph = nullptr;
  cudaStreamEndCapture(stream, &graph);
  cudaGraphExec_t executable = nullptr;
  cudaGraphInstantiate(&executable, graph, 0);
  for (int i = 0; i < 3; ++i) cudaGraphLaunch(executable, stream);
}

}  // namespace

int main(int argc, char** argv) {
  const char* variable = std::getenv("RANK");
  const auto number = [](const char* text) {
    return static_cast<int>(std::strtol(text, nullptr, 10));
  };
  // The rank in the communicator deliberately differs from the rank in the job.
  const int member = kRanks - 1 - (variable == nullptr ? 0 : number(variable));
  cudaFree(nullptr);
  // Setting NCCL_COMM_BLOCKING to any value imitates non-blocking calls. These
  // return before the new communicator has its id, so their payload has id 0.
  const bool blocks = std::getenv("NCCL_COMM_BLOCKING") == nullptr;
  const uint64_t own_half = kHalves + member / 2;
  const struct {
    uint64_t id;
    int ranks, rank, device;
  } made = {blocks ? kCommunicator : 0, kRanks, member, 0};
  Range("ncclCommInitRank").Pop({1 << 24, sizeof(made), &made});

  // The payload of a split has the size and rank in the parent communicator.
  const struct {
    uint64_t id, parent;
    int ranks, rank, device, color, key;
  } half = {
      blocks ? own_half : 0, kCommunicator, kRanks, member, 0, member / 2, 0};
  Range("ncclCommSplit").Pop({(1 << 24) + 13, sizeof(half), &half});
  Range reduce = Begin("ncclReduceScatter", 7, 64, 0, own_half);
  ncclDevKernel_AllReduce<<<500, 32>>>();
  reduce.Pop();

  // The payload of a shrink describes only the parent, which stays in use.
  const struct {
    uint64_t parent;
    int ranks, rank, device, excluded;
  } shrunk = {kCommunicator, kRanks, member, 0, 1};
  Range("ncclCommShrink").Pop({(1 << 24) + 15, sizeof(shrunk), &shrunk});

  nvtxRangePushA("gradients");
  for (int i = 0; i < 5 + (argc > 1 ? number(argv[1]) : 0); ++i) {
    Range range = Begin("ncclAllReduce", 5, 1 << 20);
    // Rank 0 of the communicator arrives last, so its kernel waits least and is
    // the shortest. On the simulator, a kernel's duration grows with its number
    // of blocks.
    ncclDevKernel_AllReduce<<<member == 0 ? 500 : 2000, 32>>>();
    range.Pop();
  }
  nvtxRangePop();

  Range gather = Begin("ncclAllGather", 4, 1000);
  ncclDevKernel_AllGather<<<500, 32>>>();
  gather.Pop();

  Range("ncclGroupStart").Pop();
  Begin("ncclSend", 9, 4000, (member + 2) % kRanks).Pop();
  Begin("ncclRecv", 10, 4000, (member + 2) % kRanks).Pop();
  Range end("ncclGroupEnd");
  ncclDevKernel_SendRecv<<<500, 32>>>();
  end.Pop();
  if (std::getenv("USE_GRAPH") != nullptr) ReplayAllReduce(member);
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
