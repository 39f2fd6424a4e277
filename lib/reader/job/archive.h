// Serializes analysis state for gpuprof-mpi, whose ranks all run the same
// binary. A type takes part by listing its members once, for both directions:
//
//   void Serialize(auto& archive) { archive(count, name); }
//
// A NameId is translated into the receiver's NameTable. A struct without
// Serialize does not compile, so none is ever copied with stale ids in it.
//
// gpuprof-mpi is the version of the tool that analyzes traces on many MPI
// ranks. transport.cc creates the archives that carry the results to rank 0.
#ifndef GPUPROF_LIB_READER_JOB_ARCHIVE_H_
#define GPUPROF_LIB_READER_JOB_ARCHIVE_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"

namespace gpuprof::reader {

// An Archive either writes or reads. The writer and the reader must transfer
// the same types in the same order.
class Archive {
 public:
  // The bytes are sent as a series of non-empty messages. Receive returns an
  // empty message once the writer has gone.
  using Send = std::function<void(const std::string&)>;
  using Receive = std::function<std::string()>;

  static Archive ForWriting(NameTable& names, Send send) {
    return {names, std::move(send), nullptr};
  }
  static Archive ForReading(NameTable& names, Receive receive) {
    return {names, nullptr, std::move(receive)};
  }

  [[nodiscard]] bool is_reading() const { return receive_ != nullptr; }
  // Sends the buffered bytes. A writer must call this at the end.
  void Flush();
  // Whether the writer went away before all values were read. The missing
  // values are read as zeros.
  [[nodiscard]] bool truncated() const { return truncated_; }

  // Writes or reads the values. Reading replaces a container's contents.
  template <typename... Values>
  void operator()(Values&... values) {
    (Transfer(values), ...);
  }

 private:
  Archive(NameTable& names, Send send, Receive receive)
      : names_(names), send_(std::move(send)), receive_(std::move(receive)) {}

  void TransferBytes(void* data, size_t size);
  // Writes `count` and returns it, or returns the count that it reads.
  size_t TransferCount(size_t count) {
    Transfer(count);
    return count;
  }

  void Transfer(NameId& id);
  void Transfer(format::Span& span);
  void Transfer(std::string& text);
  void Transfer(absl::Status& status);
  void Transfer(format::Process& process);
  void Transfer(format::CommEvent& event);
  void Transfer(ProcessSummary& summary);

  template <typename Value>
  void Transfer(std::optional<Value>& value) {
    if (TransferCount(value ? 1 : 0) == 0) return value.reset();
    Transfer(value ? *value : value.emplace());
  }
  template <typename First, typename Second>
  void Transfer(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename... Values>
  void Transfer(std::tuple<Values...>& tuple) {
    std::apply(std::ref(*this), tuple);
  }
  template <typename... Values>
  void Transfer(std::variant<Values...>& variant) {
    const size_t index = TransferCount(variant.index());
    size_t i = 0;
    if (is_reading()) {
      // Default-constructs the alternative with the number `index`.
      ((i++ == index ? void(variant = Values()) : void()), ...);
    }
    std::visit([this](auto& value) { this->Transfer(value); }, variant);
  }

  // The general case. In order: a type with Serialize, a struct with
  // GPUPROF_FIELD members, a map, a set, a sequence, and a scalar.
  template <typename Value>
  void Transfer(Value& value) {
    if constexpr (requires { value.Serialize(*this); }) {
      value.Serialize(*this);
    } else if constexpr (requires {
                           Value::VisitField(format::FieldNumber<1>(), value,
                                             *this);
                         }) {
      format::ForEachField(
          value, [this](auto /*field*/, auto& member, auto... /*get*/) {
            this->Transfer(member);
          });
    } else if constexpr (requires { typename Value::mapped_type; }) {
      TransferMap(value);
    } else if constexpr (requires { typename Value::key_type; }) {
      std::vector items(value.begin(), value.end());
      Transfer(items);
      value = {items.begin(), items.end()};
    } else if constexpr (requires { std::begin(value); }) {
      if constexpr (requires { value.resize(0); }) {
        value.resize(TransferCount(value.size()));
      }
      for (auto& item : value) Transfer(item);
    } else if constexpr (!std::is_empty_v<Value>) {
      static_assert(!std::is_class_v<Value> && !std::is_pointer_v<Value>,
                    "this type needs a member function Serialize(Archive&)");
      TransferBytes(&value, sizeof(value));
    }
  }

  template <typename Map>
  void TransferMap(Map& map) {
    const size_t count = TransferCount(map.size());
    if (is_reading()) {
      map.clear();
      for (size_t i = 0; i < count; ++i) {
        typename Map::key_type key = {};
        Transfer(key);
        Transfer(map[key]);
      }
      return;
    }
    for (auto& [const_key, value] : map) {
      typename Map::key_type key = const_key;
      Transfer(key);
      Transfer(value);
    }
  }

  NameTable& names_;
  Send send_;
  Receive receive_;
  std::string buffer_;  // The message that is being written or read.
  size_t offset_ = 0;   // The read position in `buffer_`.
  bool truncated_ = false;
  // Maps the writer's id of each name transferred so far to the local id.
  absl::flat_hash_map<NameId, NameId> local_ids_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_ARCHIVE_H_
