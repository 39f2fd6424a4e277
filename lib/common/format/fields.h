// Declares a struct's members as fields of proto/trace.proto. One line gives
// the member, its field number and its name in the schema:
//
//   struct Sync {
//     GPUPROF_FIELD(4, uint32_t, event) = kNoId;
//   };
//
// The encoder (encode.h), the decoder (reader/native/decode.h) and the export
// to gpuprof's own format all loop over these declarations with ForEachField,
// so none of them lists a record's fields. A name that the schema lacks does
// not compile, and tests/unit/schema_test.cc checks the numbers.
#ifndef GPUPROF_LIB_COMMON_FORMAT_FIELDS_H_
#define GPUPROF_LIB_COMMON_FORMAT_FIELDS_H_

#include <type_traits>
#include <utility>

namespace gpuprof::format {

// How a field is stored, where its C++ type does not determine that.
enum FieldFlag : unsigned {
  kPlusOne = 1,  // Stored as value + 1, so that 0 means kNoId or std::nullopt.
  kZigZag = 2,   // The schema's type is sint32.
  kFixed64 = 4,  // The schema's type is fixed64.
  kKernelName = 8,  // A name that the reader demangles.
  kApiName = 16,    // A name from which the reader strips a suffix like _v7000.
};

inline constexpr int kMaxFieldNumber = 31;

// What ForEachField passes to its callback about one field.
template <int kFieldNumber, unsigned kFieldFlags>
struct Field {
  static_assert(kFieldNumber <= kMaxFieldNumber);
  static constexpr int kNumber = kFieldNumber;
  static constexpr bool Is(FieldFlag flag) { return (kFieldFlags & flag) != 0; }

  const char* name;
};

// A tag type that selects the VisitField overload for one field number.
template <int kNumber>
using FieldNumber = std::integral_constant<int, kNumber>;

// Ties `member`, which is declared separately, to the schema's field `name`.
// Optional last arguments are FieldFlags.
#define GPUPROF_FIELD_AS(number, name, member, ...)                          \
  static void VisitField(FieldNumber<number>, auto& self, auto& visit) {     \
    visit(                                                                   \
        Field<(number), (0U __VA_OPT__(|) __VA_ARGS__)>{#name}, self.member, \
        [](const auto& in) -> decltype(auto) { return in.name(); },          \
        [](const auto& in) { return in.has_##name(); });                     \
  }                                                                          \
  static_assert(true)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments form a declaration.

// Declares a member that has the same name as its field in the schema.
#define GPUPROF_FIELD(number, Type, name, ...)       \
  GPUPROF_FIELD_AS(number, name, name, __VA_ARGS__); \
  Type name

// Declares the member `name` for the schema's field `name_plus_one`.
#define GPUPROF_FIELD_PLUS_ONE(number, Type, name, ...) \
  GPUPROF_FIELD_AS(number, name##_plus_one, name,       \
                   kPlusOne __VA_OPT__(|) __VA_ARGS__); \
  Type name

// NOLINTEND(bugprone-macro-parentheses)

// Calls visit(field, member, get, has) for each field of `record`, in the order
// of their numbers. `get(message)` and `has(message)` call the accessors of
// protobuf's generated class. They are templates, so the recording library,
// which never calls them, does not depend on libprotobuf.
template <int kNumber = 1, typename Record>
[[gnu::always_inline]] inline void ForEachField(Record& record, auto&& visit) {
  using Key = FieldNumber<kNumber>;
  if constexpr (requires { Record::VisitField(Key(), record, visit); }) {
    Record::VisitField(Key(), record, visit);
  }
  if constexpr (kNumber < kMaxFieldNumber) {
    ForEachField<kNumber + 1>(record, visit);
  }
}

// Matches std::optional.
template <typename Value>
concept Optional = requires(Value value) {
  value.has_value();
};

// Matches a std::optional of a struct, which is stored as a nested message.
template <typename Value>
concept OptionalMessage =
    Optional<Value> && std::is_class_v<typename Value::value_type>;

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_FIELDS_H_
