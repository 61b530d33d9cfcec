#include "opctl/binaries.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string_view>
#include <tenon/core/error.hpp>

namespace tenon::opctl {
namespace {

template <typename Record>
std::vector<Record> records_at(const std::string& binary, uint64_t offset, uint64_t count) {
  if (offset > binary.size() || count > (binary.size() - offset) / sizeof(Record)) {
    throw Error(ErrorCode::io, "a library is cut short");
  }
  std::vector<Record> records(count);
  std::copy_n(binary.data() + offset, count * sizeof(Record),
              reinterpret_cast<char*>(records.data()));
  return records;
}

/// The tables of a 64-bit ELF file.
struct ElfTables {
  explicit ElfTables(const std::string& binary)
      : header(records_at<Elf64_Ehdr>(binary, 0, 1).front()),
        segments(records_at<Elf64_Phdr>(binary, header.e_phoff, header.e_phnum)),
        sections(records_at<Elf64_Shdr>(binary, header.e_shoff, header.e_shnum)) {}

  Elf64_Ehdr header;
  std::vector<Elf64_Phdr> segments;
  std::vector<Elf64_Shdr> sections;
};

/// What a binary tells the loader.
struct DynamicTable {
  explicit DynamicTable(const std::string& binary) {
    const std::vector<Elf64_Shdr> sections = ElfTables(binary).sections;
    const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNAMIC}, &Elf64_Shdr::sh_type);
    if (table == sections.end()) {
      throw Error(ErrorCode::io, "a library has no table of sections, to tell what it links");
    }
    offset = table->sh_offset;
    strings = sections.at(table->sh_link).sh_offset;
    entries = records_at<Elf64_Dyn>(binary, offset, table->sh_size / sizeof(Elf64_Dyn));
  }

  /// Where the entries lie in the file, and the text that they point into.
  uint64_t offset;
  uint64_t strings;
  std::vector<Elf64_Dyn> entries;
};

std::vector<std::string> needed_names(const std::string& binary) {
  const DynamicTable table(binary);
  std::vector<std::string> names;
  for (const Elf64_Dyn& entry : table.entries) {
    if (entry.d_tag == DT_NEEDED) {
      names.emplace_back(&binary.at(table.strings + entry.d_un.d_val));
    }
  }
  return names;
}

bool belongs_to_machine(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"ld-linux", "libc.so", "libdl.so", "libm.so", "libmvec.so", "libpthread.so", "libresolv.so",
       "librt.so", "libutil.so", "libcublas", "libcuda", "libcudnn", "libnvidia", "libnvrtc"});
  return std::ranges::any_of(kPrefixes,
                             [name](std::string_view prefix) { return name.starts_with(prefix); });
}

std::filesystem::path loaded_path(const std::string& name) {
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const link_map* map = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    throw Error(ErrorCode::io, fmt::format("the library {} cannot be found", name));
  }
  std::filesystem::path path = map->l_name;
  dlclose(library);
  return path;
}

/// `folder`, and then those of a search path that hold libraries which no bundle has.
std::string search_path_from(const std::string& folder, const std::string& old_path,
                             const std::vector<std::string>& needed) {
  std::string path = folder;
  std::istringstream folders(old_path);
  for (std::string old; std::getline(folders, old, ':');) {
    const auto is_there = [&old](const std::string& name) {
      return belongs_to_machine(name) && std::filesystem::exists(std::filesystem::path(old) / name);
    };
    path += old.starts_with('/') && std::ranges::any_of(needed, is_there) ? ":" + old : "";
  }
  return path;
}

}  // namespace

std::vector<LinkedLibrary> libraries_linked_by(const std::string& binary) {
  std::vector<LinkedLibrary> libraries;
  for (const std::string& name : needed_names(binary)) {
    if (name.find('/') != std::string::npos) {
      throw Error(ErrorCode::unsupported,
                  fmt::format("'{}' is linked by its path, so a bundle's copy would not be used: "
                              "link it with -l, or give it a name with -Wl,-soname",
                              name));
    }
    if (!belongs_to_machine(name)) {
      libraries.push_back({.name = name, .path = loaded_path(name)});
    }
  }
  return libraries;
}

bool redirect_search(std::string& binary, const std::string& folder) {
  const auto is_search_path = [](const Elf64_Dyn& entry) {
    return entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH;
  };
  DynamicTable table(binary);
  const auto found = std::ranges::find_if(table.entries, is_search_path);
  if (found == table.entries.end()) {
    return false;
  }

  const uint64_t text = found->d_un.d_val;
  const std::string old_path = &binary.at(table.strings + text);
  if (const std::string first = old_path.substr(0, old_path.find(':'));
      first == folder || first == folder + "/" || first == folder + "/.") {
    return true;
  }

  const size_t count = table.entries.size();
  std::erase_if(table.entries, is_search_path);
  const std::string path = search_path_from(folder, old_path, needed_names(binary));
  const bool fits = path.size() <= old_path.size();
  if (fits) {
    // Unlike a RUNPATH, an RPATH also serves the libraries that this one brings in.
    std::memcpy(&binary.at(table.strings + text), path.c_str(), path.size() + 1);
    table.entries.insert(table.entries.begin(), {.d_tag = DT_RPATH, .d_un = {.d_val = text}});
  }
  table.entries.resize(count);
  std::memcpy(&binary.at(table.offset), table.entries.data(), count * sizeof(Elf64_Dyn));
  return fits;
}

std::string stripped_binary(std::string binary) {
  ElfTables elf(binary);
  uint64_t end = elf.header.e_phoff + (elf.segments.size() * sizeof(Elf64_Phdr));
  for (const Elf64_Phdr& segment : elf.segments) {
    end = std::max(end, segment.p_offset + segment.p_filesz);
  }

  // A linker needs the table of sections and their names, so those move up to the new end.
  Elf64_Shdr& names = elf.sections.at(elf.header.e_shstrndx);
  const std::string text = binary.substr(names.sh_offset, names.sh_size);
  for (Elf64_Shdr& section : elf.sections) {
    if ((section.sh_flags & SHF_ALLOC) == 0 && &section != &names) {
      section = {};
    }
  }

  binary.resize(end);
  names.sh_offset = end;
  binary += text;
  binary.append(-binary.size() % alignof(Elf64_Shdr), '\0');
  elf.header.e_shoff = binary.size();
  binary.append(reinterpret_cast<const char*>(elf.sections.data()),
                elf.sections.size() * sizeof(Elf64_Shdr));
  std::memcpy(binary.data(), &elf.header, sizeof(elf.header));
  return binary;
}

std::string read_whole_file(const std::filesystem::path& file) {
  std::string bytes(std::filesystem::file_size(file), '\0');
  if (!std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw Error(ErrorCode::io, fmt::format("'{}' cannot be read", file.string()));
  }
  return bytes;
}

}  // namespace tenon::opctl
