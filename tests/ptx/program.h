// A module as the parser leaves it and the warps run it.
#pragma once
#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "values.h"

struct Operand {
  enum Kind { NUMBER, REGISTER, SPECIAL, LOCAL, SYMBOL, LIST } kind = NUMBER;
  int index = 0;       // of a register in its frame, or in SPECIAL_REGISTERS
  Word offset = 0;     // is added to the value. It is all that a number has, and a symbol once it is linked.
  bool is_negated = false;
  std::string symbol;
  std::vector<Operand> parts;  // of a vector, or a call's arguments
};

inline const std::vector<std::string> SPECIAL_REGISTERS = {
    "%tid.x", "%tid.y", "%ntid.x", "%ntid.y", "%ctaid.x", "%nctaid.x", "%laneid", "%dynamic_smem_size",
    "%clock", "%clock64", "%globaltimer"};
enum Special { TID_X, TID_Y, NTID_X, NTID_Y, CTAID_X, NCTAID_X, LANE_ID, LAUNCH_MEMORY_SIZE };
constexpr Word LAUNCH_MEMORY = 8192;  // the shared memory that libgomp asks for, from GCC 14

struct Instruction;
// The result of an instruction that only computes, from up to three values.
using Formula = Word (*)(const Instruction &, Word, Word, Word);

struct Instruction {
  enum Action { UNKNOWN, COMPUTE, MOVE, LOAD, STORE, ATOMIC, NOTHING,
                // From here on, lanes may part or wait.
                BRANCH, CALL, RETURN, EXIT, TRAP, SHUFFLE, VOTE, WARP_BARRIER, BARRIER } action = UNKNOWN;
  std::string spelling;                // setp.lt.s32
  std::vector<std::string> modifiers;  // lt
  Type type, source_type;              // the first and the last that it names
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  Formula formula = nullptr;

  bool has(std::string_view modifier) const {
    return std::find(modifiers.begin(), modifiers.end(), modifier) != modifiers.end();
  }
};

// Parameters are registers like any other, since GCC passes only scalars.
struct Function {
  std::string name;
  std::vector<int> results, parameters;
  int register_count = 0;
  Word local_bytes = 0;
  std::vector<Instruction> code;
};

struct Symbol {
  Word address = 0;  // of a variable, or of a Function
  Word size = 0;
  bool is_function = false;
  enum Linkage { OWN, WEAK, VISIBLE } linkage = OWN;
};

// What one text of PTX defines.
struct Unit {
  struct Datum { Word address; Type type; Operand value; };
  std::map<std::string, Symbol> symbols;
  std::deque<Function> functions;
  std::vector<Datum> data;
  int capability = 0;  // 80 for sm_80
};
