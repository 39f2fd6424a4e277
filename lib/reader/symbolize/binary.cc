#include "reader/symbolize/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "common/format/probes.h"

namespace gpuprof::reader {
namespace {

class ElfFile {
 public:
  ElfFile(const std::string& path, absl::string_view build_id) {
    struct stat info = {};
    if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return;
    elf_version(EV_CURRENT);
    file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    elf_ = elf_begin(file_, ELF_C_READ_MMAP, nullptr);
    const void* id = nullptr;
    const ssize_t size = dwelf_elf_gnu_build_id(elf_, &id);
    if (build_id != (size > 0 ? std::string(static_cast<const char*>(id), size)
                              : format::StampOf(info))) {
      elf_end(std::exchange(elf_, nullptr));
    }
  }
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile() {
    elf_end(elf_);
    if (file_ >= 0) close(file_);
  }

  // Null if it is not the one asked for.
  [[nodiscard]] Elf* elf() const { return elf_; }

 private:
  int file_ = -1;
  Elf* elf_ = nullptr;
};

template <typename Value>
struct Extent {
  uint64_t begin;
  uint64_t end;
  Value value;
};

// They are sorted by their begins. Null if none holds it.
template <typename Value>
Value* ValueAt(std::vector<Extent<Value>>& extents, uint64_t address) {
  const auto after = absl::c_partition_point(
      extents, [address](const auto& one) { return one.begin <= address; });
  return after != extents.begin() && address < after[-1].end ? &after[-1].value
                                                             : nullptr;
}

template <typename Value>
void AddExtentsOf(Dwarf_Die& die, const Value& value,
                  std::vector<Extent<Value>>& out) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
    // The linker puts what it has discarded at zero.
    if (begin != 0 && begin < end) out.push_back({begin, end, value});
  }
}

template <typename Value>
void SortByBegin(std::vector<Extent<Value>>& extents) {
  absl::c_stable_sort(
      extents, [](const auto& a, const auto& b) { return a.begin < b.begin; });
}

// Compilers split and specialise a function under such names.
std::string WithoutSuffixes(absl::string_view symbol) {
  for (const absl::string_view suffix :
       {"@", ".cold", ".constprop.", ".isra.", ".part.", ".llvm.", ".lto_priv.",
        ".localalias"}) {
    symbol = symbol.substr(0, symbol.find(suffix));
  }
  return std::string(symbol);
}

std::string TextOf(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute found;
  return std::string(absl::NullSafeStringView(
      dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found))));
}

std::string NameOfFunction(Dwarf_Die& function) {
  const std::string mangled = TextOf(function, DW_AT_linkage_name);
  return absl::StartsWith(mangled, "_Z") ? mangled
                                         : TextOf(function, DW_AT_name);
}

void SetLine(const char* file, uint64_t number, SourcePlace& place) {
  if (file == nullptr || number == 0) return;
  place.line = absl::StrCat(format::FileName(file), ":", number);
  place.has_source = true;
}

void SetLineOfCall(Dwarf_Die& unit, Dwarf_Die& inlined, SourcePlace& caller) {
  Dwarf_Attribute found;
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_file, &found), &file) ==
          0 &&
      dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_line, &found), &line) ==
          0 &&
      dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    SetLine(dwarf_filesrc(files, file, nullptr, nullptr), line, caller);
  }
}

// Moves `scope` to its child that holds the address, if it has one.
bool Descend(Dwarf_Die& scope, uint64_t address) {
  Dwarf_Die child;
  for (int result = dwarf_child(&scope, &child); result == 0;
       result = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) <= 0) continue;
    scope = child;
    return true;
  }
  return false;
}

class ElfBinary final : public Binary {
 public:
  ElfBinary(const std::string& path, const std::string& debug_path,
            const std::string& build_id)
      : own_(path, build_id), debug_(debug_path, build_id) {
    for (Elf* elf : {own_.elf(), debug_.elf()}) {
      if (elf == nullptr) continue;
      ReadSymbols(elf);
      if (dwarf_ == nullptr) {
        dwarf_ = dwarf_begin_elf(elf, DWARF_C_READ, nullptr);
      }
    }
    // Of several names for one function, the plainest comes last and so counts.
    const auto rank = [](const Extent<absl::string_view>& symbol) {
      return std::tuple(~symbol.begin, symbol.value.find_first_not_of('_'),
                        symbol.value.size(), symbol.value);
    };
    absl::c_sort(symbols_, [&](const auto& a, const auto& b) {
      return rank(b) < rank(a);
    });
    ReadUnits();
  }
  ElfBinary(const ElfBinary&) = delete;
  ElfBinary& operator=(const ElfBinary&) = delete;
  ~ElfBinary() override { dwarf_end(dwarf_); }

  [[nodiscard]] bool found() const {
    return own_.elf() != nullptr || debug_.elf() != nullptr;
  }

  std::vector<SourcePlace> PlacesAt(uint64_t address) override {
    constexpr size_t kMaxInlined = 7;
    const absl::string_view* symbol = ValueAt(symbols_, address);
    std::vector<SourcePlace> places = {
        {symbol == nullptr ? "" : WithoutSuffixes(*symbol)}};
    Unit* unit = UnitAt(address);
    if (unit == nullptr) return places;
    if (const Dwarf_Die* function = ValueAt(*unit->functions, address)) {
      Dwarf_Die scope = *function;
      if (symbol == nullptr) places[0].function = NameOfFunction(scope);
      while (Descend(scope, address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
        SetLineOfCall(unit->die, scope, places.back());
        // The innermost matters more than those in the middle.
        if (places.size() > kMaxInlined) places.pop_back();
        places.push_back({NameOfFunction(scope)});
      }
    }
    Dwarf_Line* line = dwarf_getsrc_die(&unit->die, address);
    if (int number = 0; dwarf_lineno(line, &number) == 0) {
      SetLine(dwarf_linesrc(line, nullptr, nullptr), number, places.back());
    }
    return places;
  }

  std::string OffsetInGccCode(uint64_t address) override {
    Unit* unit = UnitAt(address);
    if (unit == nullptr ||
        !absl::StartsWith(TextOf(unit->die, DW_AT_producer), "GNU ")) {
      return "";
    }
    Dwarf_Die* function = ValueAt(*unit->functions, address);
    Dwarf_Addr start = 0;
    if (function == nullptr || dwarf_entrypc(function, &start) != 0) {
      return absl::StrCat("0x", absl::Hex(address));
    }
    return absl::StrCat(TextOf(*function, DW_AT_name), "()+0x",
                        absl::Hex(address - start));
  }

 private:
  struct Unit {
    Dwarf_Die die;
    std::unique_ptr<std::vector<Extent<Dwarf_Die>>> functions;  // On demand.
  };

  void ReadSymbols(Elf* elf) {
    for (Elf_Scn* section = nullptr;
         (section = elf_nextscn(elf, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr ||
          (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
        continue;
      }
      Elf_Data* data = elf_getdata(section, nullptr);
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
        const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && name != nullptr &&
            symbol.st_shndx != SHN_UNDEF && symbol.st_size != 0) {
          symbols_.push_back(
              {symbol.st_value, symbol.st_value + symbol.st_size, name});
        }
      }
    }
  }

  // Clang leaves out the index of addresses.
  void ReadUnits() {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die die;
    while (dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &die,
                           nullptr) == 0) {
      AddExtentsOf(die, units_.size(), unit_extents_);
      units_.push_back({die, nullptr});
    }
    SortByBegin(unit_extents_);
  }

  // With its functions. Null if there is none.
  Unit* UnitAt(uint64_t address) {
    using Functions = std::vector<Extent<Dwarf_Die>>;
    const size_t* index = ValueAt(unit_extents_, address);
    if (index == nullptr) return nullptr;
    Unit& unit = units_[*index];
    if (unit.functions != nullptr) return &unit;
    unit.functions = std::make_unique<Functions>();
    const auto add = [](Dwarf_Die* function, void* out) -> int {
      AddExtentsOf(*function, *function, *static_cast<Functions*>(out));
      return DWARF_CB_OK;
    };
    dwarf_getfuncs(&unit.die, add, unit.functions.get(), 0);
    SortByBegin(*unit.functions);
    return &unit;
  }

  ElfFile own_;
  ElfFile debug_;
  Dwarf* dwarf_ = nullptr;
  std::vector<Extent<absl::string_view>> symbols_;
  std::vector<Unit> units_;
  std::vector<Extent<size_t>> unit_extents_;
};

}  // namespace

std::unique_ptr<Binary> Binary::Open(const std::string& path,
                                     const std::string& build_id) {
  const std::string hex = absl::BytesToHexString(build_id);
  if (hex.size() < 4) return nullptr;
  auto binary = std::make_unique<ElfBinary>(
      path,
      absl::StrCat("/usr/lib/debug/.build-id/", hex.substr(0, 2), "/",
                   hex.substr(2), ".debug"),
      build_id);
  return binary->found() ? std::move(binary) : nullptr;
}

const char* Binary::WhyNotOpened() { return "which is not at hand as it ran"; }

}  // namespace gpuprof::reader
