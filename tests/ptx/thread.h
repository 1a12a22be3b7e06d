// One thread: its calls and registers, and the instructions that concern no other thread.
#pragma once
#include "module.h"

struct Launch {
  const Module *module;
  const Function *kernel;
  std::vector<Word> arguments;
  unsigned teams, width, height;  // a team has width * height threads
};

class Thread {
 public:
  bool is_waiting = false;  // for other threads, at its next instruction

  Thread(const Launch &launch, unsigned team, unsigned number) : launch(launch), team(team), number(number) {
    enter(*launch.kernel, launch.arguments);
  }

  bool has_ended() const { return frames.empty(); }
  size_t depth() const { return frames.size(); }
  const Instruction *next() const { return frames.back().next; }
  const std::string &function_name() const { return frames.back().function->name; }
  void advance() { frames.back().next++; }
  bool is_enabled(const Instruction &in) const { return !in.guard || read(*in.guard); }

  Word read(const Operand &operand) const {
    const Frame &frame = frames.back();
    switch (operand.kind) {
      case Operand::REGISTER:
        return operand.is_negated ? !frame.registers[operand.index] : frame.registers[operand.index] + operand.offset;
      case Operand::LOCAL: return frame.locals + operand.offset;
      case Operand::SPECIAL: return special(operand.index);
      default: return operand.offset;
    }
  }

  void write(const Operand &operand, Word word) {
    if (operand.kind == Operand::REGISTER) frames.back().registers[operand.index] = word;
  }

  // Runs the next instruction, which needs no other thread.
  void step() {
    const Instruction &in = *next();
    advance();
    if (!is_enabled(in)) return;
    auto value = [&](size_t position) { return position < in.operands.size() ? read(in.operands[position]) : 0; };
    switch (in.action) {
      case Instruction::COMPUTE: return write(in.operands[0], in.formula(in, value(1), value(2), value(3)));
      case Instruction::MOVE: return move(in.type, in.operands[0], in.operands[1]);
      case Instruction::LOAD: return load(in.type, in.operands[0], value(1));
      case Instruction::STORE: return store(in.type, value(0), in.operands[1]);
      case Instruction::ATOMIC: {
        Word old = memory.load(value(1), in.type);
        memory.store(value(1), in.type, in.formula(in, old, value(2), value(3)));
        return write(in.operands[0], old);
      }
      case Instruction::NOTHING: return;
      case Instruction::BRANCH: frames.back().next = &frames.back().function->code[value(0)]; return;
      case Instruction::CALL: return call(in);
      case Instruction::RETURN: return leave();
      case Instruction::EXIT: while (!has_ended()) drop_frame(); return;
      case Instruction::TRAP: throw Fault(Fault::TRAP, "a trap");
      default: throw Fault(Fault::BAD_PTX, "an instruction that is not interpreted");
    }
  }

 private:
  struct Frame {
    const Function *function;
    const Instruction *next;
    std::vector<Word> registers;
    Word locals;
  };
  static constexpr size_t DEEPEST = 1000;
  const Launch &launch;
  unsigned team, number;
  std::vector<Frame> frames;

  Word special(int which) const {
    static Word clock;
    switch (which) {
      case TID_X: return number % launch.width;
      case TID_Y: return number / launch.width;
      case NTID_X: return launch.width;
      case NTID_Y: return launch.height;
      case CTAID_X: return team;
      case NCTAID_X: return launch.teams;
      case LANE_ID: return number % 32;
      case LAUNCH_MEMORY_SIZE: return LAUNCH_MEMORY;
      default: return clock++;
    }
  }

  // Between a pair and a scalar, the pair's parts are the scalar's halves.
  void move(Type type, const Operand &to, const Operand &from) {
    Type half{'b', type.bits / 2};
    if (to.kind == Operand::LIST && from.kind == Operand::LIST) {
      Word first = read(from.parts[0]), second = read(from.parts[1]);
      write(to.parts[0], first), write(to.parts[1], second);
    } else if (to.kind == Operand::LIST) {
      Word whole = read(from);
      write(to.parts[0], half.fit(whole)), write(to.parts[1], half.fit(whole >> half.bits));
    } else if (from.kind == Operand::LIST) {
      write(to, half.fit(read(from.parts[0])) | half.fit(read(from.parts[1])) << half.bits);
    } else {
      write(to, type.fit(read(from)));
    }
  }

  void load(Type type, const Operand &to, Word address) {
    if (to.kind != Operand::LIST) return write(to, memory.load(address, type));
    memory.checked(address, type.bytes() * to.parts.size());
    for (const Operand &part : to.parts) load(type, part, std::exchange(address, address + type.bytes()));
  }

  void store(Type type, Word address, const Operand &from) {
    if (from.kind != Operand::LIST) return memory.store(address, type, read(from));
    memory.checked(address, type.bytes() * from.parts.size());
    for (const Operand &part : from.parts) store(type, std::exchange(address, address + type.bytes()), part);
  }

  void call(const Instruction &in) {
    const Operand &results = in.operands[0], &callee = in.operands[1];
    std::vector<Word> arguments;
    for (const Operand &argument : in.operands[2].parts) arguments.push_back(read(argument));
    if (callee.kind == Operand::SYMBOL) {
      Word result = system_call(callee.symbol, arguments);
      for (const Operand &part : results.parts) write(part, result);
      return;
    }
    if (callee.kind == Operand::REGISTER && !launch.module->has_function_at(read(callee)))
      throw Fault(Fault::BAD_CALL, "a call of what is no function of the GPU's");
    enter(*reinterpret_cast<const Function *>(read(callee)), arguments);
  }

  void enter(const Function &function, const std::vector<Word> &arguments) {
    if (depth() == DEEPEST) throw Fault(Fault::BAD_ADDRESS, "the stack is full");
    if (arguments.size() != function.parameters.size()) throw Fault(Fault::BAD_CALL, "wrong arguments for " + function.name);
    Word locals = function.local_bytes ? memory.allocate(function.local_bytes) : 0;
    frames.push_back({&function, function.code.data(), std::vector<Word>(function.register_count), locals});
    for (size_t i = 0; i < arguments.size(); i++) frames.back().registers[function.parameters[i]] = arguments[i];
  }

  void leave() {
    const Frame &frame = frames.back();
    Word result = frame.function->results.empty() ? 0 : frame.registers[frame.function->results[0]];
    drop_frame();
    if (has_ended()) return;
    const Instruction &call = next()[-1];
    for (const Operand &part : call.operands[0].parts) write(part, result);
  }

  void drop_frame() {
    if (frames.back().locals) memory.release(frames.back().locals);
    frames.pop_back();
  }
};
