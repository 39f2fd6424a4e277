// Serializes analysis state for gpuprof-mpi, whose ranks all run the same
// binary. A type takes part by listing its members once, for both directions:
//
//   void Serialize(auto& archive) { archive(count, name); }
//
// A NameId is translated into the receiver's NameTable. A struct without
// Serialize does not compile, so none is ever copied with stale ids in it.
#ifndef GPUPROF_LIB_READER_JOB_ARCHIVE_H_
#define GPUPROF_LIB_READER_JOB_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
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

class Archive {
 public:
  // The bytes travel in pieces, none of which is empty.
  using Send = std::function<void(const std::string&)>;
  using Receive = std::function<std::string()>;

  static Archive Writing(NameTable& names, Send send) {
    return {names, std::move(send), nullptr};
  }
  static Archive Reading(NameTable& names, Receive receive) {
    return {names, nullptr, std::move(receive)};
  }

  [[nodiscard]] bool is_reading() const { return receive_ != nullptr; }
  void Flush();
  // Whether bytes were asked for after the writer had left. They read as zeros.
  [[nodiscard]] bool truncated() const { return truncated_; }

  // Writes or reads the values. Reading replaces a container's contents.
  template <typename... Values>
  void operator()(Values&... values) {
    (Pass(values), ...);
  }

 private:
  Archive(NameTable& names, Send send, Receive receive)
      : names_(names), send_(std::move(send)), receive_(std::move(receive)) {}

  void Bytes(void* data, size_t size);
  size_t Count(size_t count) {
    Pass(count);
    return count;
  }

  void Pass(NameId& id);
  void Pass(format::Span& span);
  void Pass(std::string& text);
  void Pass(absl::Status& status);
  void Pass(format::Process& process);
  void Pass(format::CommEvent& event);
  void Pass(ProcessSummary& summary);

  template <typename Value>
  void Pass(std::optional<Value>& value) {
    if (Count(value ? 1 : 0) == 0) return value.reset();
    Pass(value ? *value : value.emplace());
  }
  template <typename First, typename Second>
  void Pass(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <typename... Values>
  void Pass(std::tuple<Values...>& tuple) {
    std::apply(std::ref(*this), tuple);
  }
  template <typename... Values>
  void Pass(std::variant<Values...>& variant) {
    const size_t index = Count(variant.index());
    size_t place = 0;
    if (is_reading()) {
      ((place++ == index ? void(variant = Values()) : void()), ...);
    }
    std::visit([this](auto& value) { this->Pass(value); }, variant);
  }

  template <typename Value>
  void Pass(Value& value) {
    if constexpr (requires { value.Serialize(*this); }) {
      value.Serialize(*this);
    } else if constexpr (requires {
                           Value::VisitField(format::FieldNumber<1>(), value,
                                             *this);
                         }) {
      format::ForEachField(
          value, [this](auto /*field*/, auto& member, auto... /*get*/) {
            this->Pass(member);
          });
    } else if constexpr (requires { typename Value::mapped_type; }) {
      PassMap(value);
    } else if constexpr (requires { typename Value::key_type; }) {
      std::vector items(value.begin(), value.end());
      Pass(items);
      value = {items.begin(), items.end()};
    } else if constexpr (requires { std::begin(value); }) {
      if constexpr (requires { value.resize(0); })
        value.resize(Count(value.size()));
      for (auto& item : value) Pass(item);
    } else if constexpr (!std::is_empty_v<Value>) {
      static_assert(!std::is_class_v<Value> && !std::is_pointer_v<Value>,
                    "this type needs a member function Serialize(Archive&)");
      Bytes(&value, sizeof(value));
    }
  }

  template <typename Map>
  void PassMap(Map& map) {
    const size_t count = Count(map.size());
    if (is_reading()) {
      map.clear();
      for (size_t i = 0; i < count; ++i) {
        typename Map::key_type key = {};
        Pass(key);
        Pass(map[key]);
      }
      return;
    }
    for (auto& [kept, value] : map) {
      typename Map::key_type key = kept;
      Pass(key);
      Pass(value);
    }
  }

  NameTable& names_;
  Send send_;
  Receive receive_;
  std::string piece_;
  size_t read_ = 0;
  bool truncated_ = false;
  // From the writer's ids to this side's.
  absl::flat_hash_map<NameId, NameId> known_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_ARCHIVE_H_
