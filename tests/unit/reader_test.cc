// Tests the reader of gpuprof's own format: joining chunks, attributing GPU
// work to scopes, and recovering from damage. Each test writes its chunks in
// protobuf text format, so the expected values follow from the times in the
// test.
//
// A chunk is the unit in which a trace is written; proto/trace.proto defines
// it. In a thread, `type` and `time_delta` have one entry per event, and the
// first delta is an absolute time. The first `open_scopes` events repeat the
// begins of scopes from earlier chunks. `serial` distinguishes threads with the
// same tid. A correlation id links GPU work to the call that launched it.
#include <google/protobuf/text_format.h>

#include <cstring>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "analysis/compare/diff.h"
#include "common/format/frame.h"
#include "common/format/wire.h"
#include "support/process.h"
#include "support/read_back.h"
#include "trace.pb.h"

namespace gpuprof::test {
namespace {

using format::Content;
using testing::HasSubstr;

// Marks the last chunk of a window (a period of recording). Without it the
// trace counts as unfinished.
constexpr char kClosed[] = "window { closed: true }";

class Reader : public FolderTest {
 protected:
  // Appends a chunk, given in text format, to the trace file. `unknown_fields`
  // is encoded protobuf that is merged into the chunk. `bounds` goes into the
  // chunk's header: its first time, its last time and its first correlation id.
  void AddChunk(Content content, format::Bounds bounds, const std::string& text,
                const std::string& unknown_fields = "") {
    proto::Chunk chunk;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
        text + " sources { name: 'cupti' state: RECORDING }", &chunk));
    ASSERT_TRUE(chunk.MergeFromString(unknown_fields));
    proto::Trace trace;
    *trace.add_chunks() = chunk;
    bytes_ += std::string(format::FramePacker()
                              .Pack({content, trace_id_, sequence_++, bounds},
                                    trace.SerializeAsString())
                              .value());
    WriteFile(kTrace, bytes_);
  }

  // Appends a chunk of host events. In `events`, type 0 ends a scope, and types
  // 1, 2 and 3 begin the scopes "a", "b" and "c". `rest` is text for other
  // fields of the chunk, such as kClosed.
  void AddHostChunk(int64_t first_ns, int64_t last_ns,
                    const std::string& events, const std::string& rest = "") {
    AddChunk(
        Content::kHost, {first_ns, last_ns},
        "names: ['a', 'b', 'c'] host { types {} types { kind: SCOPE_BEGIN "
        "name: 0 }"
        " types { kind: SCOPE_BEGIN name: 1 } types { kind: SCOPE_BEGIN name: "
        "2 } " +
            events + "}" + rest);
  }

  // Appends a launch call with the correlation id `id`. Name 0 is the runtime
  // call, and name 1 the driver call.
  void AddLaunchCall(int64_t start, int64_t duration, int64_t id, int tid = 1,
                     int name = 0) {
    AddChunk(
        Content::kGpu, {start, start + duration, id},
        absl::StrFormat(
            "names: ['cudaLaunchKernel_v7000', 'cuLaunchKernel'] gpu { calls {"
            " spans { start_delta: %d duration: %d correlation_delta: %d }"
            " name: %d tid: %d result: 0 } }",
            start, duration, id, name, tid));
  }

  // Appends GPU work with the correlation id `id`. It is a graph launch,
  // because that record has the fewest columns.
  void AddGpuWork(int64_t start, int64_t duration, int64_t id, int device = 0) {
    AddChunk(
        Content::kGpu, {start, start + duration, id},
        absl::StrFormat("gpu { graphs { spans { start_delta: %d duration: %d"
                        " correlation_delta: %d } places { device: %d context: "
                        "1 stream: 7 }"
                        " graph: 1 } }",
                        start, duration, id, device));
  }

  // Appends two chunks with the scope a (100-900), which contains b (200-400)
  // and c (500-600).
  void AddNestedScopes() {
    AddHostChunk(
        100, 450,
        "threads { tid: 1 serial: 1 type: [1, 2, 0] time_delta: [100, 100, "
        "200] }");
    AddHostChunk(500, 1000,
                 "threads { tid: 1 serial: 1 open_scopes: 1 type: [1, 3, 0, 0]"
                 " time_delta: [100, 400, 100, 300] }",
                 kClosed);
  }

  std::string bytes_;
  uint64_t trace_id_ = 1;
  uint64_t sequence_ = 0;
};

TEST_F(Reader, JoinsScopesAcrossChunks) {
  AddNestedScopes();
  const auto scopes = RowsByName(kTrace, "scopes");
  EXPECT_EQ(scopes.at("a")["count"], 1);
  EXPECT_EQ(scopes.at("a")["total_ns"], 800);
  EXPECT_EQ(scopes.at("a")["self_ns"], 500);
  EXPECT_EQ(scopes.at("b")["total_ns"], 200);
  EXPECT_EQ(scopes.at("c")["self_ns"], 100);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Reader, AttributesGpuWorkToScopesInAnyRecordOrder) {
  // This work runs long after its scope, and is written before its launch call.
  AddGpuWork(5'000'000, 70, 12);
  AddNestedScopes();
  AddLaunchCall(510, 20, 12);
  // Starts before its launch call, as a clock error can cause.
  AddGpuWork(150, 30, 11);
  AddGpuWork(300, 50, 11);  // A graph's nodes share a correlation id.
  AddLaunchCall(210, 20, 11);
  AddLaunchCall(700, 20, 13);
  AddGpuWork(800, 5, 13);
  // Thread 2 has no scopes, and no call has the id 15.
  AddLaunchCall(220, 20, 14, /*tid=*/2);
  AddGpuWork(400, 1000, 14);
  AddGpuWork(400, 2000, 15);

  const auto scopes = RowsByName(kTrace, "scopes");
  // Scope b launched the work with id 11 (150-180 and 300-350), and scope c the
  // work with id 12. Scope a includes both, and itself launched the work with
  // id 13.
  EXPECT_EQ(scopes.at("b")["gpu_ops"], 2);
  EXPECT_EQ(scopes.at("b")["gpu_ns"], 80);
  EXPECT_EQ(scopes.at("b")["gpu_span_ns"], 200);
  EXPECT_EQ(scopes.at("c")["gpu_ns"], 70);
  EXPECT_EQ(scopes.at("a")["gpu_ops"], 4);
  EXPECT_EQ(scopes.at("a")["gpu_ns"], 155);
  EXPECT_EQ(scopes.at("a")["gpu_span_ns"], 5'000'070 - 150);
  EXPECT_EQ(Overview(kTrace)["gpu_ops"], 6);
  EXPECT_THAT(analysis::ComputeStats({{.paths = {kTrace}}, {}, {"scopes"}})
                  ->tables[0]
                  .notes,
              testing::ElementsAre(HasSubstr("outside any scope: 1 of 6"),
                                   HasSubstr("and so in no scope: 1 of 6")));
}

TEST_F(Reader, AttributesACallThatAClockErrorMovedPartlyOutOfItsScope) {
  AddNestedScopes();
  AddLaunchCall(180, 100, 11);
  AddGpuWork(300, 50, 11);
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("b")["gpu_ops"], 1);
}

TEST_F(Reader, CountsARuntimeCallAndItsDriverCallOnce) {
  AddNestedScopes();
  AddLaunchCall(215, 5, 11, 1, /*name=*/1);
  AddLaunchCall(210, 100, 11);
  AddLaunchCall(510, 20, 12);
  AddLaunchCall(510, 20, 12, 1, /*name=*/1);
  AddLaunchCall(700, 20, 12);  // The same id, but another call.
  AddGpuWork(300, 50, 11);
  const auto api = RowsByName(kTrace, "api");
  EXPECT_EQ(api.size(), 1);
  EXPECT_EQ(api.at("cudaLaunchKernel")["count"], 3);
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("b")["gpu_ops"], 1);
}

TEST_F(Reader, DistinguishesThreadsThatReuseATid) {
  AddHostChunk(
      100, 1000,
      "threads { tid: 1 serial: 2 type: [2, 0] time_delta: [500, 100] }"
      "threads { tid: 1 serial: 1 exited: true type: [1] time_delta: [100] }",
      kClosed);
  AddLaunchCall(510, 20, 11);
  AddGpuWork(600, 50, 11);
  const auto tree = RowsByName(kTrace, "tree");
  EXPECT_EQ(tree.at("a")["open"], 1);
  EXPECT_EQ(tree.at("a")["gpu_ops"], 0);
  EXPECT_EQ(tree.at("b")["depth"], 0);
  EXPECT_EQ(tree.at("b")["gpu_ops"], 1);
}

TEST_F(Reader, AMissingChunkDoesNotLengthenScopes) {
  AddHostChunk(
      100, 250,
      "threads { tid: 1 serial: 1 type: [1, 2] time_delta: [100, 100] }"
      "ranges { id_delta: 1 begin_delta: 150 name: 1 tid: 1 end_tid: 0 "
      "duration: 0 }");
  ++sequence_;  // In the missing chunk, scope b and range b ended, and c began.
  AddHostChunk(800, 1000,
               "threads { tid: 1 serial: 1 open_scopes: 2 type: [1, 3, 0, 0]"
               " time_delta: [100, 400, 300, 100] }",
               kClosed);
  AddLaunchCall(600, 20, 11);
  AddGpuWork(700, 50, 11);
  const auto scopes = RowsByName(kTrace, "scopes");
  EXPECT_FALSE(scopes.contains("b"));
  EXPECT_EQ(scopes.at("a")["total_ns"], 800);
  EXPECT_EQ(scopes.at("c")["total_ns"], 300);
  // Self time is a scope's time outside its children. Only 100-200 and 800-900
  // are known to be a's self time. None of c's self time is known.
  EXPECT_EQ(scopes.at("a")["self_ns"], 200);
  EXPECT_EQ(scopes.at("c")["self_ns"], 0);
  EXPECT_EQ(scopes.at("c")["gpu_ops"], 1);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("missing or damaged chunks: 1"));
}

TEST_F(Reader, FiltersByTimeDeviceAndName) {
  AddNestedScopes();
  AddLaunchCall(210, 20, 11);
  AddGpuWork(300, 50, 11, /*device=*/0);
  AddGpuWork(300, 7, 11, /*device=*/1);
  const auto in_time =
      RowsByName(kTrace, "scopes", {.from_ns = 200, .to_ns = 500});
  EXPECT_EQ(in_time.size(), 1);
  EXPECT_EQ(in_time.at("b")["gpu_ns"], 57);
  EXPECT_EQ(RowsByName(kTrace, "scopes", {.devices = {1}}).at("a")["gpu_ns"],
            7);
  EXPECT_THAT(RowsByName(kTrace, "scopes", {.name_part = "c"}),
              testing::ElementsAre(testing::Key("c")));
}

TEST_F(Reader, ReadsEveryCompleteChunkOfATruncatedFile) {
  AddHostChunk(
      100, 450,
      "threads { tid: 1 serial: 1 type: [1, 2, 0] time_delta: [100, 100, 200] "
      "}");
  const size_t first_chunk = bytes_.size();
  AddHostChunk(
      900, 1000,
      "threads { tid: 1 serial: 1 open_scopes: 1 type: [1, 0] time_delta: "
      "[100, 800] }",
      kClosed);
  for (size_t size = 0; size < bytes_.size(); ++size) {
    WriteFile(kTrace, bytes_.substr(0, size));
    ASSERT_EQ(analysis::ComputeStats({{.paths = {kTrace}}}).ok(),
              size >= first_chunk)
        << size;
    if (size < first_chunk) continue;
    const auto scopes = RowsByName(kTrace, "scopes");
    EXPECT_EQ(scopes.at("b")["total_ns"], 200);
    EXPECT_EQ(scopes.at("a")["open"], 1);
    EXPECT_TRUE(scopes.at("a").IsMissing("mean_ns"));
    EXPECT_FALSE(Overview(kTrace).Get<bool>("finished"));
  }
}

TEST_F(Reader, DamageLosesOnlyTheAffectedChunk) {
  AddHostChunk(
      100, 200,
      "threads { tid: 1 serial: 1 type: [1, 0] time_delta: [100, 10] }");
  const size_t begin = bytes_.size();
  AddHostChunk(
      200, 300,
      "threads { tid: 1 serial: 1 type: [2, 0] time_delta: [200, 20] }");
  const size_t end = bytes_.size();
  AddHostChunk(
      300, 400,
      "threads { tid: 1 serial: 1 type: [3, 0] time_delta: [300, 30] }",
      kClosed);
  for (size_t at = begin; at < end; ++at) {
    std::string flipped = bytes_;
    flipped[at] ^= 0x41;
    for (const std::string& damaged :
         {flipped, bytes_.substr(0, at) + bytes_.substr(end)}) {
      WriteFile(kTrace, damaged);
      const auto scopes = RowsByName(kTrace, "scopes");
      EXPECT_EQ(scopes.at("a")["total_ns"], 10) << at;
      EXPECT_EQ(scopes.at("c")["total_ns"], 30) << at;
      EXPECT_EQ(Overview(kTrace)["missing_chunks"],
                scopes.contains("b") ? 0 : 1)
          << at;
    }
  }
}

// Returns text-format names that make a chunk long even after compression.
std::string NamesThatDoNotCompress() {
  std::string names;
  for (uint64_t i = 1; i < 100; ++i) {
    absl::StrAppendFormat(&names, "names: '%x' ", i * 0x9E3779B97F4A7C15);
  }
  return names;
}

// A chunk is cut short by exactly the size of the next chunk, so its declared
// length ends on a valid header.
TEST_F(Reader, ATruncatedChunkDoesNotHideTheNextChunk) {
  AddHostChunk(
      100, 200,
      "threads { tid: 1 serial: 1 type: [1, 0] time_delta: [100, 10] }");
  AddHostChunk(200, 200, "", NamesThatDoNotCompress());
  const size_t end_of_long = bytes_.size();
  AddHostChunk(
      200, 300,
      "threads { tid: 1 serial: 1 type: [2, 0] time_delta: [200, 20] }");
  const size_t size_of_next = bytes_.size() - end_of_long;
  AddHostChunk(300, 400, "", kClosed);
  WriteFile(kTrace, bytes_.erase(end_of_long - size_of_next, size_of_next));
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("b")["total_ns"], 20);
  EXPECT_EQ(Overview(kTrace)["missing_chunks"], 1);
}

// As above, but the declared length ends exactly at the end of the file.
TEST_F(Reader, ATruncatedChunkDoesNotHideTheLastChunk) {
  AddHostChunk(
      100, 200,
      "threads { tid: 1 serial: 1 type: [1, 0] time_delta: [100, 10] }");
  AddHostChunk(200, 200, "", NamesThatDoNotCompress());
  const size_t end_of_long = bytes_.size();
  AddHostChunk(
      200, 300,
      "threads { tid: 1 serial: 1 type: [2, 0] time_delta: [200, 20] }",
      kClosed);
  const size_t size_of_last = bytes_.size() - end_of_long;
  WriteFile(kTrace, bytes_.erase(end_of_long - size_of_last, size_of_last));
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("b")["total_ns"], 20);
  EXPECT_EQ(Overview(kTrace)["missing_chunks"], 1);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
}

// The boundary between two steps (iterations of the main loop) is recorded as a
// mark (a named instant), so a lost mark may have merged two steps. A
// comparison with a threshold (`gpuprof diff --fail-above`) must then warn and
// fail.
TEST_F(Reader, DroppedStepsAreReportedAndFailADiffThreshold) {
  AddHostChunk(
      100, 200,
      "threads { tid: 1 serial: 1 type: [1, 0] time_delta: [100, 10] }",
      "window { closed: true } losses { marks: 1 }");
  const absl::StatusOr<analysis::Diff> diff = analysis::ComputeDiff(
      {.before = {kTrace}, .after = {kTrace}, .fail_above = 0.05});
  ASSERT_TRUE(diff.ok());
  EXPECT_THAT(diff->warnings, testing::Contains(HasSubstr("count as one")));
  EXPECT_THAT(diff->failures, testing::Contains(HasSubstr("has lost events")));
}

// The eight bad chunks have, in order: an end without a begin, an undefined
// type, too few times, a time that overflows, a counter without a value, an
// undefined name, missing columns, and a negative time.
TEST_F(Reader, RejectsInconsistentChunks) {
  AddNestedScopes();
  AddHostChunk(1, 2, "threads { tid: 1 type: [0] time_delta: [1] }");
  AddHostChunk(1, 2, "threads { tid: 1 type: [9] time_delta: [1] }");
  AddHostChunk(1, 2, "threads { tid: 1 type: [1, 0] time_delta: [1] }");
  AddHostChunk(
      1, 2,
      "threads { tid: 1 type: [1, 0] time_delta: [1, 18446744073709551615] }");
  AddHostChunk(
      1, 2,
      "types { kind: COUNTER } threads { tid: 1 type: [4] time_delta: [1] }");
  AddHostChunk(1, 2, "types { kind: MARK name: 3 }");
  AddChunk(Content::kGpu, {}, "gpu { kernels { spans { start_delta: 1 } } }");
  AddGpuWork(-5, 1, 1);
  EXPECT_EQ(Overview(kTrace)["missing_chunks"], 8);
  EXPECT_EQ(Overview(kTrace)["scopes"], 3);
  EXPECT_EQ(Overview(kTrace)["gpu_ops"], 0);
}

std::string Repeat(const std::string& piece, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += piece;
  return all;
}

// If they were parsed, the largest of these chunks would take several times the
// memory that the test allows.
TEST_F(Reader, RejectsAChunkOverALimitAndReadsTheRest) {
  using format::Message;
  // These chunks are encoded directly. The field numbers are those of
  // proto/trace.proto: Trace.chunks = 1, Chunk.names = 6, Chunk.host = 7,
  // HostEvents.types = 1, HostEvents.threads = 2, Thread.type = 6 and
  // Thread.time_delta = 7.
  const auto field = [](int number, const std::string& bytes) {
    return Message().PresentBytes(number, bytes).bytes();
  };
  // Host events with one thread that begins `begins` nested scopes.
  const auto thread = [&](size_t begins) {
    return field(7, field(1, Message().Number(1, 1).bytes()) +
                        field(2, field(6, std::string(begins, '\0')) +
                                     field(7, std::string(begins, '\1'))));
  };
  // Each case is a chunk and its expected warning, or "" if it is within the
  // limits.
  const std::pair<std::function<std::string()>, const char*> cases[] = {
      {[&] { return field(6, std::string(65536, 'x')); }, ""},
      {[&] { return field(6, std::string(65537, 'x')); }, "limit of 64 KiB"},
      {[&] { return field(6, "a") + thread(65536); }, ""},
      {[&] { return field(6, "a") + thread(65537); }, "limit of 65,536"},
      {[&] { return field(6, "a") + thread(20 << 20); }, "limit of 16 MiB"},
      {[&] { return field(7, Repeat(field(2, ""), 4 << 20)); },
       "limit of 1,048,576"}};
  AddNestedScopes();
  for (const auto& [make, warning] : cases) {
    WriteFile(
        kTrace,
        bytes_ +
            std::string(
                format::FramePacker()
                    .Pack({Content::kHost, trace_id_, sequence_, {1000, 1000}},
                          field(1, make()))
                    .value()));
    const MemoryGrowth memory;
    const Row overview = Overview(kTrace);
    EXPECT_LT(memory.peak_growth(), 100 * kMiB) << warning;
    EXPECT_EQ(overview["missing_chunks"], *warning == '\0' ? 0 : 1) << warning;
    EXPECT_EQ(RowsByName(kTrace, "scopes").at("b")["total_ns"], 200);
    EXPECT_THAT(Warnings(kTrace), HasSubstr(warning));
    EXPECT_EQ(absl::StrContains(Warnings(kTrace), "limit"), *warning != '\0');
  }
}

TEST_F(Reader, RejectsAHugeChunkByItsHeader) {
  AddNestedScopes();
  const size_t at = bytes_.size();
  AddHostChunk(1000, 1000, "");
  // Patch the uncompressed size and the header's checksum, at the offsets that
  // docs/format.md gives.
  const auto put = [&](size_t offset, uint32_t value) {
    std::memcpy(&bytes_[at + offset], &value, sizeof(value));
  };
  put(32, UINT32_MAX);
  // The 32-bit FNV-1a hash of the rest of the 104-byte header.
  uint32_t checksum = 2166136261U;
  for (const char byte : bytes_.substr(at + 20, 84)) {
    checksum = (checksum ^ static_cast<uint8_t>(byte)) * 16777619U;
  }
  put(16, checksum);
  WriteFile(kTrace, bytes_);
  const MemoryGrowth memory;
  EXPECT_THAT(Warnings(kTrace), HasSubstr("over the limit of 64 MiB"));
  EXPECT_LT(memory.peak_growth(), 16 * kMiB);
}

// The content type 77, the event kind 99 and the field 111 (the three encoded
// bytes) do not exist. The unknown event still advances the time, so the scope
// lasts 3 + 4.
TEST_F(Reader, SkipsChunksEventsAndFieldsOfALaterVersion) {
  AddChunk(static_cast<Content>(77), {}, "");
  AddChunk(
      Content::kHost, {100, 200},
      "names: 'a' window { closed: true } host { types {} types { kind: "
      "SCOPE_BEGIN }"
      " types { kind: 99 } threads { tid: 1 type: [1, 2, 0] time_delta: [100, "
      "3, 4] } }",
      "\xf8\x06\x01");
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("a")["total_ns"], 7);
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Reader, TakesNoProcessMetadataFromAnUnknownChunkKind) {
  AddChunk(static_cast<Content>(77), {}, "");
  AddHostChunk(1, 2, "", "process { pid: 9 }");
  AddHostChunk(3, 4, "",
               absl::StrFormat("%s process { pid: 9 rank: 5 }", kClosed));
  AddChunk(static_cast<Content>(77), {}, "");
  EXPECT_EQ(Overview(kTrace)["pid"], 9);
  EXPECT_EQ(Overview(kTrace)["rank"], 5);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
  EXPECT_EQ(Warnings(kTrace), "");
}

TEST_F(Reader, CountsAChunkThatIsInTwoFilesOnce) {
  AddNestedScopes();
  std::filesystem::copy(kTrace, "copy-without-ending");
  EXPECT_EQ(RowsByName(".", "scopes").at("a")["count"], 1);
}

TEST_F(Reader, WarnsOfMissingAndDuplicateRanks) {
  for (const char* rank : {"1", "3", "3"}) {
    AddHostChunk(1, 2, "",
                 absl::StrFormat("%s process { rank: %s world_size: 4 }",
                                 kClosed, rank));
    ++trace_id_;
    sequence_ = 0;
  }
  EXPECT_THAT(Warnings(kTrace),
              HasSubstr("4 ranks, and there is no trace of rank 0, 2"));
  EXPECT_THAT(Warnings(kTrace), HasSubstr("more than one trace of rank 3"));
}

}  // namespace
}  // namespace gpuprof::test
