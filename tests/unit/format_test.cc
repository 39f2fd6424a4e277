// Tests the recorder's own protobuf encoder and the frames around chunks.
// Protobuf's generated parser decodes each chunk, and the result is compared
// with a message in text format.
//
// A chunk is the unit in which a trace is written, and its frames add a header,
// compression and checksums. Most inputs are arbitrary distinct numbers, so
// that a value in the wrong field shows. proto/trace.proto defines the fields.
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

#include "common/format/host_chunk.h"
#include "common/format/record_chunk.h"
#include "support/read_back.h"
#include "trace.pb.h"

namespace gpuprof::format {
namespace {

// Expects the encoded chunk to parse to the proto::Chunk that `text` spells
// out.
void ExpectChunk(const ChunkContext& context, const ChunkBody& body,
                 const std::string& text) {
  proto::Trace parsed;
  std::string bytes = "stale";
  EncodeChunk(context, body, bytes);
  ASSERT_TRUE(parsed.ParseFromString(bytes));
  ASSERT_EQ(parsed.chunks_size(), 1);
  proto::Chunk expected;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &expected));
  std::string differences;
  google::protobuf::util::MessageDifferencer differencer;
  differencer.ReportDifferencesToString(&differences);
  EXPECT_TRUE(differencer.Compare(expected, parsed.chunks(0))) << differences;
}

TEST(Encoder, WritesTheContext) {
  // The members are the process, the window (a period of recording), a pair of
  // clock readings, the counts of lost events, and the state of each data
  // source.
  const ChunkContext context = {
      {1, "host", "app", 0, 8, 3, 4, true, false, "name", 100},
      {5, 6, 7, true},
      {8, 9},
      {.scopes = 10,
       .counters = 11,
       .marks = 12,
       .gpu_records = 13,
       .invalid_gpu_records = 14,
       .gpu_buffers = 15,
       .names = 16,
       .clock_steps = 17},
      {{"cupti", SourceState::kFailed, "why"}}};
  ExpectChunk(context, {}, R"(
    process { pid: 1 host: "host" program: "app" rank: 0 world_size: 8 local_rank: 3
              start_ns: 4 ring: true name: "name" first_step: 100 }
    window { index: 5 start_ns: 6 earlier_ns: 7 closed: true }
    clock { trace_ns: 8 unix_ns: 9 }
    losses { scopes: 10 counters: 11 marks: 12 gpu_records: 13 invalid_gpu_records: 14
             gpu_buffers: 15 names: 16 clock_steps: 17 }
    sources { name: "cupti" state: FAILED detail: "why" }
    host {})");
}

TEST(Encoder, WritesHostEvents) {
  HostChunk chunk;
  EXPECT_EQ(chunk.AddType(EventKind::kScopeBeginInteger,
                          chunk.names().Intern("a\xff")),
            1);
  EXPECT_EQ(chunk.AddType(EventKind::kCounter, chunk.names().Intern("a\xff")),
            2);
  const double real = 0.25;
  // The fields are tid, serial, name, open_scopes and exited, then the encoded
  // columns, each with one kind of value for all events: the types 1 and 2, the
  // time deltas 300 and 5 as varints, the integer -2 in zigzag encoding, and
  // one double.
  chunk.AddThread(
      {20, 21, "main", 1, true, "\x01\x02", "\xac\x02\x05", "\x03",
       std::string(reinterpret_cast<const char*>(&real), sizeof(real))});
  // A range is a named interval that need not nest. Its fields are id, begin,
  // name, tid, end tid, duration, flags and value.
  chunk.AddRange({9, 1000, 0, 20, 22, 50, Range::kHasInteger, -7},
                 chunk.names().Intern("range"));
  chunk.AddRange(
      {7, 400, 0, 23, 0, 0},
      chunk.names().Add("range", {LabelOrigin::kOpenAcc, "domain", "category",
                                  0, "file", 1, 2, "id"}));
  ExpectChunk({}, std::move(chunk).Finish({}), R"(
    names: ["", "a\377", "range", "range"]
    labels { name: 3 origin: OPENACC domain: "domain" category: "category" color: 0
             file: "file" line: 1 address: 2 build_id: "id" }
    host {
      types {} types { kind: SCOPE_BEGIN_INTEGER name: 1 } types { kind: COUNTER name: 1 }
      threads { tid: 20 serial: 21 name: "main" open_scopes: 1 exited: true
                type: [1, 2] time_delta: [300, 5] integers: -2 reals: 0.25 }
      ranges { id_delta: [9, -2] begin_delta: [1000, -600] name: [2, 3] tid: [20, 23]
               end_tid: [22, 0] duration: [50, 0] flags: [1, 0] number: [-7, 0]
               signature_plus_one: [0, 0] }
    })");
}

TEST(Encoder, WritesEveryGpuRecord) {
  RecordChunk chunk;
  // A Span is {start, duration, correlation id}, and a StreamId is {device,
  // context, stream}. The file stores records in order of start time, with each
  // start and correlation id as a difference from the previous one.
  const Span span = {100, 20, 7};
  const StreamId stream_id = {1, 2, 3};
  chunk.Intern("unused");
  const NameId name = chunk.Intern("name");
  chunk.Add(ApiCall{span, name, 4, 5});
  chunk.Add(ApiCall{{40, 1, int64_t{1} << 40}, name, 6, 0});
  chunk.Add(Kernel{
      span, stream_id, name, {4, 5, 6}, {7, 8, 9}, 10, 11, 12, 13, 14, 15});
  chunk.Add(Copy{span, stream_id, CopyKind::kUvmDtoH, UINT64_MAX,
                 MemoryKind::kPinned, MemoryKind::kManagedStatic, 4, kNoId,
                 true, 5, 6, 7, 8});
  chunk.Add(GraphLaunch{span, stream_id, 4});
  chunk.Add(Sync{span, stream_id, SyncKind::kStreamWaitEvent, 4});
  chunk.Add(Allocation{span, stream_id, true, MemoryKind::kDevice, 4, 5});
  chunk.Add(PageEvent{span, PageEventKind::kRemoteMap, 1, 2, 3, 4});
  chunk.Add(Overhead{span, name, 4, true});
  chunk.Add(Context{1, 2, 3});
  chunk.Add(Stream{1, 2, true, -5});
  const ChunkBody body = chunk.Finish(
      {Device{1, "uuid", "gpu", true, 2, 3, 4, 5, 6, 7, 8, 9, 10}});

  // The second call starts first, at 40, and `span` ends last, at 100 + 20.
  EXPECT_EQ(body.bounds.first_ns, 40);
  EXPECT_EQ(body.bounds.last_ns, 120);
  EXPECT_EQ(body.bounds.first_correlation, 7);
  const std::string spans =
      "spans { start_delta: 100 duration: 20 correlation_delta: 7 } ";
  const std::string placed =
      spans + "places { device: 1 context: 2 stream: 3 } ";
  ExpectChunk({}, body,
              R"(
    names: ["unused", "name"]
    gpu {
      devices { id: 1 uuid: "uuid" name: "gpu" cuda_visible: true compute_major: 2
                compute_minor: 3 memory_bytes: 4 memory_kb_per_s: 5 multiprocessors: 6
                warps_per_multiprocessor: 7 blocks_per_multiprocessor: 8
                registers_per_multiprocessor: 9 shared_bytes_per_multiprocessor: 10 }
      calls { spans { start_delta: [40, 60] duration: [1, 20]
                      correlation_delta: [1099511627776, -1099511627769] }
              name: [1, 1] tid: [6, 4] result: [0, 5] frame_plus_one: [0, 0] }
      contexts { context: 1 device: 2 default_stream: 3 }
      streams { context: 1 stream: 2 non_blocking: true priority: -5 }
      kernels { name: 1 grid_x: 4 grid_y: 5 grid_z: 6 block_x: 7 block_y: 8 block_z: 9
                registers_per_thread: 10 static_shared_bytes: 11 dynamic_shared_bytes: 12
                local_bytes_per_thread: 13 graph: 14 graph_node: 15 )" +
                  placed + R"(}
      copies { kind: UVM_D_TO_H bytes: 18446744073709551615 source_memory: MEMORY_PINNED
               destination_memory: MEMORY_MANAGED_STATIC source_device: 4
               destination_device: 4294967295 asynchronous: true graph: 5 graph_node: 6
               address: 7 cause: 8 doubts: 0 )" +
                  placed + R"(}
      graphs { graph: 4 )" +
                  placed + R"(}
      syncs { kind: STREAM_WAIT_EVENT event: 4 )" +
                  placed + R"(}
      allocations { is_free: true memory: MEMORY_DEVICE address: 4 bytes: 5
                    tid: 0 in_use_plus_one: 0 reserved_plus_one: 0
                    line_plus_one: 0 )" +
                  placed + R"(}
      page_events { kind: REMOTE_MAP device: 1 address: 2 value: 3 access: 4 frame_plus_one: 0 )" +
                  spans + R"(}
      overheads { name: 1 tid: 4 from_profiling: true )" +
                  spans + "}}");
}

TEST(Frames, RoundTripTheHeaderAndTheChunk) {
  const std::string frames(
      FramePacker().Pack({Content::kGpu, 1, 2, {3, 4, 5}}, "chunk").value());
  const Header header = ParseHeader(frames).value();
  EXPECT_EQ(header.content, Content::kGpu);
  EXPECT_EQ(header.trace_id, 1);
  EXPECT_EQ(header.sequence, 2);
  EXPECT_EQ(header.bounds.first_ns, 3);
  EXPECT_EQ(header.bounds.last_ns, 4);
  EXPECT_EQ(header.bounds.first_correlation, 5);
  EXPECT_EQ(header.header_bytes + header.compressed_bytes, frames.size());
  EXPECT_EQ(FrameUnpacker()
                .Unpack(header, frames.substr(header.header_bytes))
                .value(),
            "chunk");
}

TEST(Frames, CorruptingAnyByteIsDetected) {
  const std::string chunk = "some words, some words and some more words";
  const std::string frames(FramePacker().Pack({}, chunk).value());
  for (size_t i = 0; i < frames.size(); ++i) {
    std::string damaged = frames;
    damaged[i] ^= 0x41;
    const absl::StatusOr<Header> header = ParseHeader(damaged);
    EXPECT_EQ(header.ok(), i >= kHeaderBytes) << i;
    if (!header.ok()) continue;
    EXPECT_FALSE(
        FrameUnpacker().Unpack(*header, damaged.substr(kHeaderBytes)).ok())
        << i;
  }
}

TEST(Frames, AnOversizedChunkIsRejectedByItsHeader) {
  EXPECT_THAT(
      FrameUnpacker().Unpack({.raw_bytes = UINT32_MAX}, "").status().ToString(),
      testing::HasSubstr("limit"));
}

}  // namespace
}  // namespace gpuprof::format
