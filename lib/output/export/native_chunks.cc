// Writes the chunks (self-contained, compressed blocks) of an export to
// gpuprof's native format: maps names to each chunk's own ids, adds the
// metadata that every chunk repeats, and appends the compressed chunk to the
// file.
#include "output/export/native_chunks.h"

#include <random>

namespace gpuprof::output {
namespace {

// The start time of a process that was converted from another tool's trace. The
// importers keep no record that precedes the process's start by more than this
// many nanoseconds, so all exported times are positive.
constexpr int64_t kConvertedStartNs = int64_t{1} << 56;

// The export needs new trace ids, or a reader would treat its chunks as part of
// the original trace. The ids increase, which preserves the order of the
// processes.
uint64_t NewTraceId() {
  static uint64_t last = [] {
    std::random_device source;
    return std::uniform_int_distribution<uint64_t>(1, INT64_MAX)(source);
  }();
  return ++last;
}

}  // namespace

format::NameId NameMap::Map(format::NameId name, format::ChunkNames& chunk,
                            bool of_openmp) {
  const auto [entry, added] = ids_.try_emplace({name, of_openmp});
  if (!added) return entry->second;
  const auto [text, domain, style] = names_.Describe(name);
  if (!domain && !of_openmp) return entry->second = chunk.Intern(text);
  format::Label label = {
      .origin =
          of_openmp ? format::LabelOrigin::kOpenMp : format::LabelOrigin::kNvtx,
      .domain = domain.value_or(""),
      .category = style.categories.empty() ? "" : *style.categories.begin()};
  if (!style.colors.empty()) label.color = *style.colors.begin();
  return entry->second = chunk.Add(text, label);
}

ChunkWriter::ChunkWriter(const format::Process& process,
                         const format::ClockPair& clock, ByteFile& file)
    : file_(file),
      shift_ns_(process.recorded_by_gpuprof
                    ? 0
                    : kConvertedStartNs - process.start_ns),
      to_unix_ns_(clock.unix_ns - clock.trace_ns - shift_ns_),
      latest_ns_(ToExportTime(process.start_ns)),
      context_{.process = process, .window = {.start_ns = latest_ns_}},
      header_{.trace_id = NewTraceId()} {
  context_.process.start_ns = latest_ns_;
  context_.process.converted = !process.recorded_by_gpuprof;
}

void ChunkWriter::BeginWindow(int64_t last_host_ns) {
  // The reader puts the break, the pause between two recording windows, at
  // (last_host_ns + window.start_ns) / 2. Solve that for window.start_ns.
  const int64_t break_ns = std::max(latest_ns_, last_host_ns) + 1;
  format::Window& window = context_.window;
  ++window.index;
  window.start_ns = break_ns + (break_ns - last_host_ns);
  window.earlier_ns = window.start_ns - start_ns();
}

void ChunkWriter::Write(const format::ChunkBody& body, bool gpu_recorded,
                        bool closes_window) {
  context_.clock = {latest_ns_, std::max<int64_t>(latest_ns_ + to_unix_ns_, 0)};
  context_.window.closed = closes_window;
  const bool sources_changed = context_.sources.empty() == gpu_recorded;
  context_.sources.clear();
  if (gpu_recorded) {
    context_.sources = {
        {format::kCuptiSource, format::SourceState::kRecording}};
  }
  format::EncodeChunk(context_, body, encoded_);
  header_.content = body.content;
  header_.bounds = format::BoundsOf(context_, body, sources_changed);
  const absl::StatusOr<absl::string_view> frames =
      packer_.Pack(header_, encoded_);
  ++header_.sequence;
  status_.Update(frames.status());
  if (frames.ok()) file_.Write(*frames);
}

}  // namespace gpuprof::output
