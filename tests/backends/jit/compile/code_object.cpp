#include "code_object.h"

#include <amd_comgr.h>
#include <elf.h>

#include <cstring>
#include <span>
#include <stdexcept>

#include "base/library.h"
#include "base/strings.h"

namespace candor::test {
namespace {

template <class Function>
void call(const char* name, auto... arguments) {
  static const Library library = Library::open(COMPILERS "libamd_comgr.so").value();
  Function* function = nullptr;
  library.find(name, function);
  if (function(arguments...) != AMD_COMGR_STATUS_SUCCESS) throw std::runtime_error(std::string(name) + " failed");
}
#define COMGR(name, ...) call<decltype(amd_comgr_##name)>("amd_comgr_" #name, __VA_ARGS__)

// A kernel's code is the one section that can be run.
std::string_view text_of(std::string_view code) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(code.data());
  for (const Elf64_Shdr& section :
       std::span(reinterpret_cast<const Elf64_Shdr*>(&code[header->e_shoff]), header->e_shnum)) {
    if ((section.sh_flags & SHF_EXECINSTR) != 0) return code.substr(section.sh_offset, section.sh_size);
  }
  throw std::runtime_error("the code object has no code");
}

std::map<std::string, unsigned> count_instructions(std::string_view text, const std::string& chip) {
  struct Reading {
    std::string_view text;
    std::map<std::string, unsigned> counts;
  } reading{text};
  const auto read = [](std::uint64_t from, char* to, std::uint64_t bytes, void* own) -> std::uint64_t {
    return static_cast<Reading*>(own)->text.copy(to, bytes, from);
  };
  const auto note = [](const char* instruction, void* own) {
    ++static_cast<Reading*>(own)->counts[std::string(split(trim(instruction), ' ').front())];
  };
  amd_comgr_disassembly_info_t disassembler{};
  COMGR(
      create_disassembly_info, ("amdgcn-amd-amdhsa--" + chip).c_str(), +read, +note, +[](std::uint64_t, void*) {},
      &disassembler);
  for (std::uint64_t at = 0, bytes = 0; at < text.size(); at += bytes)
    COMGR(disassemble_instruction, disassembler, at, &reading, &bytes);
  COMGR(destroy_disassembly_info, disassembler);
  return reading.counts;
}

}  // namespace

CodeObject::CodeObject(const std::string& code, const std::string& chip)
    : instructions(count_instructions(text_of(code), chip)) {
  amd_comgr_data_t data{};
  COMGR(create_data, AMD_COMGR_DATA_KIND_EXECUTABLE, &data);
  COMGR(set_data, data, code.size(), code.data());
  amd_comgr_metadata_node_t kernel{};
  COMGR(get_data_metadata, data, &kernel);
  COMGR(metadata_lookup, kernel, "amdhsa.kernels", &kernel);
  COMGR(index_list_metadata, kernel, 0, &kernel);
  const auto number = [&](const char* key) {
    amd_comgr_metadata_node_t node{};
    COMGR(metadata_lookup, kernel, key, &node);
    std::size_t bytes = 0;
    COMGR(get_metadata_string, node, &bytes, nullptr);
    std::string digits(bytes, '\0');
    COMGR(get_metadata_string, node, &bytes, digits.data());
    return std::stoul(digits);
  };
  scratch_bytes = number(".private_segment_fixed_size");
  vector_registers = number(".vgpr_count");
  COMGR(release_data, data);
}

unsigned CodeObject::count(const std::string& prefix) const {
  unsigned sum = 0;
  for (const auto& [name, times] : instructions) sum += name.starts_with(prefix) ? times : 0;
  return sum;
}

}  // namespace candor::test
