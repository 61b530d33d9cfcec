#include "plugin/manifest.hpp"

#include <elf.h>
#include <tenon/abi.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <map>
#include <optional>

#include "base/raise.hpp"
#include "base/stream.hpp"
#include "base/strings.hpp"

namespace tenon::detail {
namespace {

#ifdef __aarch64__
constexpr Elf64_Half kThisMachine = EM_AARCH64;
#else
constexpr Elf64_Half kThisMachine = EM_X86_64;
#endif

constexpr uint64_t kLargestNoteSegment = 1 << 20;

void require_within(Stream& file, uint64_t offset, uint64_t bytes) {
  if (offset > file.length || bytes > file.length - offset) {
    reject("the file is cut short: it has {} bytes, but its headers describe more", file.length);
  }
}

std::vector<Elf64_Phdr> read_segments(Stream& file) {
  Elf64_Ehdr header{};
  file.read(0, &header, std::min<uint64_t>(sizeof(header), file.length));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    reject("the file is {}", file.length == 0 ? "empty" : "not a shared library");
  }
  require_within(file, 0, sizeof(header));
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_machine != kThisMachine) {
    reject("the library was built for another kind of processor");
  }
  if (header.e_type != ET_DYN || header.e_phentsize != sizeof(Elf64_Phdr)) {
    reject("the file is not a shared library");
  }

  std::vector<Elf64_Phdr> segments(header.e_phnum);
  require_within(file, header.e_phoff, segments.size() * sizeof(Elf64_Phdr));
  file.read(header.e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr));

  // Given a cut file, dlopen dies of SIGBUS or loads zeros.
  for (const Elf64_Phdr& segment : segments) {
    require_within(file, segment.p_offset, segment.p_filesz);
  }
  require_within(file, header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
  return segments;
}

std::optional<std::string> find_note(std::string_view notes, uint64_t alignment) {
  const auto padded = [alignment](uint64_t end) { return (end + alignment - 1) & -alignment; };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note{};
    std::memcpy(&note, notes.data(), sizeof(note));
    const uint64_t text_start = padded(sizeof(note) + note.n_namesz);
    if (text_start + note.n_descsz > notes.size()) {
      break;
    }

    const std::string_view owner(TENON_NOTE_OWNER, sizeof(TENON_NOTE_OWNER));
    if (note.n_type == TENON_NOTE_TYPE && notes.substr(sizeof(note), note.n_namesz) == owner) {
      const std::string_view text = notes.substr(text_start, note.n_descsz);
      return std::string(text.substr(0, text.find('\0')));
    }
    notes.remove_prefix(std::min<uint64_t>(padded(text_start + note.n_descsz), notes.size()));
  }
  return std::nullopt;
}

void check_abi(const std::string& needed) {
  unsigned major = 0;
  unsigned minor = 0;
  const char* end = needed.data() + needed.size();
  const char* dot = std::from_chars(needed.data(), end, major).ptr;
  if (dot == end || *dot != '.' || std::from_chars(dot + 1, end, minor).ec != std::errc()) {
    reject("its manifest has no valid ABI version, but {}", quote(needed));
  }
  if (major != TENON_ABI_MAJOR || minor > TENON_ABI_MINOR) {
    raise(ErrorCode::unsupported,
          "it needs ABI {}, but this Tenon has ABI {}.{}: upgrade Tenon, or rebuild the plugin "
          "against this SDK",
          printable(needed), TENON_ABI_MAJOR, TENON_ABI_MINOR);
  }
}

std::vector<DeferredKernel> parse_kernels(const std::string& list) {
  std::vector<DeferredKernel> kernels;
  for (const std::string& entry : split(list, ' ')) {
    const std::vector<std::string> parts = split(entry, ':');
    const std::string number = parts.size() == 4 ? parts[3] : "";
    int priority = 0;
    const auto [end, failure] =
        std::from_chars(number.data(), number.data() + number.size(), priority);
    if (failure != std::errc() || *end != '\0') {
      reject("the kernel {} of its manifest is not operator:device:dtypes:priority", quote(entry));
    }

    DTypeSet dtypes;
    for (const std::string& name : split(parts[2], ',')) {
      dtypes = dtypes | parse_dtype(name);
    }
    kernels.push_back({.op = parts[0], .device = parts[1], .dtypes = dtypes, .priority = priority});
  }
  return kernels;
}

Manifest parse_manifest(std::string_view text) {
  std::map<std::string, std::string> fields;
  for (const std::string& line : split(text, '\n')) {
    const size_t equals = line.find('=');
    if (equals == std::string::npos) {
      reject("the line {} of its manifest is not key=value", quote(line));
    }
    std::string& value = fields[line.substr(0, equals)];
    value += (value.empty() ? "" : " ") + line.substr(equals + 1);
  }
  check_abi(fields["abi"]);

  const std::string& name = fields["name"];
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (name.empty() || !std::ranges::all_of(name, in_name)) {
    reject("its manifest has no valid name, but {}", quote(name));
  }
  return {.name = name,
          .version = printable(fields["version"]),
          .devices = split(fields["devices"], ' '),
          .formats = split(fields["formats"], ' '),
          .extensions = split(fields["extensions"], ' '),
          .uses = split(fields["uses"], ' '),
          .kernels = parse_kernels(fields["kernels"]),
          .needs_device = fields["needs_device"],
          .on_demand = fields["on_demand"] == "yes",
          .yields = fields["yields"] == "yes",
          .joins_batches = fields["joins_batches"] == "yes",
          .remedy = printable(fields["remedy"])};
}

}  // namespace

Manifest read_manifest(const std::filesystem::path& library) {
  const std::unique_ptr<Stream> file = open_file(library);
  for (const Elf64_Phdr& segment : read_segments(*file)) {
    if (segment.p_type == PT_NOTE && segment.p_filesz <= kLargestNoteSegment) {
      std::string notes(segment.p_filesz, '\0');
      file->read(segment.p_offset, notes.data(), notes.size());
      if (const auto text = find_note(notes, segment.p_align == 8 ? 8 : 4)) {
        return parse_manifest(*text);
      }
    }
  }
  reject("the library is not a Tenon plugin: it has no manifest");
}

}  // namespace tenon::detail
