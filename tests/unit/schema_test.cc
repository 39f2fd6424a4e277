// Checks the GPUPROF_FIELD declarations and the list of record kinds against
// the descriptors that protoc made from proto/trace.proto.
//
// GPUPROF_FIELD declares a struct member together with its protobuf field
// number, and drives the encoder. A table is the protobuf message that stores
// all records of one kind, with a repeated field (a column) for each member.
#include <gmock/gmock.h>

#include <map>
#include <string>
#include <vector>

#include "common/format/record_kinds.h"
#include "trace.pb.h"

namespace gpuprof::format {
namespace {

using FieldNames = std::map<int, std::string>;  // By number.

FieldNames FieldsInSchema(const google::protobuf::Descriptor& message) {
  FieldNames fields;
  for (int i = 0; i < message.field_count(); ++i) {
    fields[message.field(i)->number()] = message.field(i)->name();
  }
  return fields;
}

// Expects Record to declare exactly the fields of `message`, with the same
// numbers, names and integer encodings. `others` are the fields that are
// encoded without a declaration.
template <typename Record>
void ExpectSameFields(const google::protobuf::Descriptor& message,
                      FieldNames others = {}) {
  using google::protobuf::FieldDescriptor;
  Record record;
  ForEachField(record, [&](auto field, const auto&... /*member*/) {
    others[field.kNumber] = field.name;
    const FieldDescriptor* in_schema = message.FindFieldByName(field.name);
    ASSERT_NE(in_schema, nullptr) << field.name;
    EXPECT_EQ(field.Is(kZigZag),
              in_schema->type() == FieldDescriptor::TYPE_SINT32 ||
                  in_schema->type() == FieldDescriptor::TYPE_SINT64)
        << field.name;
    EXPECT_EQ(field.Is(kFixed64),
              in_schema->type() == FieldDescriptor::TYPE_FIXED64)
        << field.name;
  });
  EXPECT_EQ(others, FieldsInSchema(message)) << message.name();
}

TEST(Schema, EachMessageDeclaresExactlyItsFields) {
  ExpectSameFields<Process>(*proto::Process::descriptor());
  ExpectSameFields<NcclSplit>(*proto::NcclSplit::descriptor());
  ExpectSameFields<CpuBinding>(*proto::CpuBinding::descriptor());
  ExpectSameFields<Ending>(*proto::Ending::descriptor());
  ExpectSameFields<Window>(*proto::Window::descriptor());
  ExpectSameFields<ClockPair>(*proto::ClockPair::descriptor());
  ExpectSameFields<Losses>(*proto::Losses::descriptor());
  ExpectSameFields<SourceStatus>(*proto::Source::descriptor());
  ExpectSameFields<Label>(*proto::Label::descriptor(), {{1, "name"}});
  ExpectSameFields<Device>(*proto::Device::descriptor());
  ExpectSameFields<StreamId>(*proto::Places::descriptor());
  ExpectSameFields<Frame>(*proto::Frames::descriptor());
}

TEST(Schema, EachTableIsListedAndDeclaresExactlyItsColumns) {
  const auto& events = *proto::GpuEvents::descriptor();
  // These fields of GpuEvents are not in the list of record kinds.
  FieldNames tables = {
      {1, "devices"}, {13, "totals"}, {15, "telemetry"}, {16, "frames"}};
  const RecordTables<std::vector> all;
  ForEachTable(all, [&]<typename Record>(const std::vector<Record>& /*rows*/) {
    const auto* table = events.FindFieldByNumber(RecordKind<Record>::kNumber);
    ASSERT_NE(table, nullptr);
    tables[table->number()] = table->name();
    ASSERT_EQ(table->message_type(), RecordKind<Record>::MessageIn(
                                         proto::GpuEvents::default_instance())
                                         .GetDescriptor());
    FieldNames others;
    // Columns without a GPUPROF_FIELD. "spans" holds the times of a record, and
    // "places" its device, context and stream.
    if (std::is_same_v<Record, NcclKernel>) others = {{4, "exchanges"}};
    if (std::is_same_v<Record, HwCounterSample>) {
      others = {{5, "count"}, {6, "metric"}, {7, "value"}};
    }
    if (Timed<Record>) others[1] = "spans";
    if (InStream<Record>) others[2] = "places";
    ExpectSameFields<Record>(*table->message_type(), others);
  });
  EXPECT_EQ(tables, FieldsInSchema(events));
}

}  // namespace
}  // namespace gpuprof::format
