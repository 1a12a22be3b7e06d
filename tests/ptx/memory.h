// The GPU's memory. All of its state spaces share the host's addresses, but a kernel may touch only what was allocated
// here. So a host pointer that reaches a kernel is a fault, as on a discrete GPU.
#pragma once
#include <cstdlib>
#include <map>

#include "values.h"

class Memory {
 public:
  struct Block { Word start = 0, size = 0; };

  // Memory that a program must not take to be zero is filled with a pattern, unless that would be slow.
  Word allocate(Word size, bool is_zeroed = false) {
    Word room = (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    void *start = std::aligned_alloc(ALIGNMENT, room);
    if (!start) throw Fault(Fault::BAD_VALUE, "out of memory");
    if (is_zeroed || room < 1 << 20) std::memset(start, is_zeroed ? 0 : 0xcd, room);
    sizes[Word(start)] = size;
    return Word(start);
  }

  void release(Word start) {
    if (!start) return;  // as libgomp does after an OpenACC kernel with no arguments
    if (!sizes.erase(start)) throw Fault(Fault::BAD_VALUE, "memory that is freed was never allocated");
    std::free(reinterpret_cast<void *>(start));
    recent = {};
  }

  std::optional<Block> block_at(Word address) const {
    auto behind = sizes.upper_bound(address);
    if (behind == sizes.begin()) return std::nullopt;
    auto [start, size] = *std::prev(behind);
    return address - start < size ? std::optional(Block{start, size}) : std::nullopt;
  }

  // The C library reads strings by whole words, so an aligned access need only start inside a block.
  void *checked(Word address, int size) {
    if (address - recent.start >= recent.size) recent = block_at(address).value_or(Block{});
    if (!recent.size) throw Fault(Fault::BAD_ADDRESS, "an address outside the GPU's memory");
    if (address % size) throw Fault(Fault::MISALIGNED, "a misaligned address");
    return reinterpret_cast<void *>(address);
  }

  Word load(Word address, Type type) {
    Word word = 0;
    std::memcpy(&word, checked(address, type.bytes()), type.bytes());
    return type.fit(word);
  }
  void store(Word address, Type type, Word word) { std::memcpy(checked(address, type.bytes()), &word, type.bytes()); }

 private:
  static constexpr Word ALIGNMENT = 256;
  std::map<Word, Word> sizes;
  Block recent;
};

// libgomp frees memory from its exit handler, so this is never destroyed.
inline Memory &memory = *new Memory;
