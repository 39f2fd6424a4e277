// Carries values from one process of this same program to another. One function
// names a type's fields for both directions: `void Serialize(Archive&)`.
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
  [[nodiscard]] bool truncated() const { return ran_dry_; }

  // A struct without a Carry goes as its bytes, so it must hold no name's id.
  // Containers are read into as if they were empty.
  template <typename... Values>
  void operator()(Values&... values) {
    (Pass(values), ...);
  }

  // Each process has ids of its own. These take format::kNoId too.
  template <typename... Ids>
  void Names(Ids&... ids) {
    (Name(ids), ...);
  }
  template <typename Map>
  void NameCache(Map& map) {
    PassMap(map, [this](NameId& key) { Name(key); });
  }

 private:
  Archive(NameTable& names, Send send, Receive receive)
      : names_(names), send_(std::move(send)), receive_(std::move(receive)) {}

  void Bytes(void* data, size_t size);
  void Name(NameId& id);
  size_t Count(size_t count) {
    Pass(count);
    return count;
  }

  void Pass(std::string& text);
  void Pass(absl::Status& status);
  void Pass(format::Process& process);
  void Pass(format::SourceStatus& source);
  void Pass(format::CommEvent& exchange);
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
    } else if constexpr (requires { typename Value::mapped_type; }) {
      PassMap(value, [this](auto& key) { this->Pass(key); });
    } else if constexpr (requires { typename Value::key_type; }) {
      std::vector items(value.begin(), value.end());
      Pass(items);
      value = {items.begin(), items.end()};
    } else if constexpr (requires { value.resize(0); }) {
      value.resize(Count(value.size()));
      for (auto& item : value) Pass(item);
    } else {
      static_assert(std::is_trivially_copyable_v<Value>);
      Bytes(&value, sizeof(value));
    }
  }

  template <typename Map, typename PassKey>
  void PassMap(Map& map, PassKey pass_key) {
    const size_t count = Count(map.size());
    if (is_reading()) {
      map.clear();
      for (size_t i = 0; i < count; ++i) {
        typename Map::key_type key = {};
        pass_key(key);
        Pass(map[key]);
      }
      return;
    }
    for (auto& [kept, value] : map) {
      typename Map::key_type key = kept;
      pass_key(key);
      Pass(value);
    }
  }

  NameTable& names_;
  Send send_;
  Receive receive_;
  std::string piece_;
  size_t read_ = 0;
  bool ran_dry_ = false;
  // From the writer's ids to this side's.
  absl::flat_hash_map<NameId, NameId> known_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_JOB_ARCHIVE_H_
