// Thirty-two threads, its lanes. GCC's code counts on their running in step: outside `simd`, every lane does the same
// work on the same stack. So the lanes that stand at one instruction run it together, and those that are furthest
// behind go first, which lets them catch up with the others.
#pragma once
#include "thread.h"

class Warp {
 public:
  static constexpr unsigned SIZE = 32;
  struct Arrival { int barrier; unsigned threads; bool waits; };  // `threads` is 0 for the whole team

  Warp(const Launch &launch, unsigned team, unsigned first) {
    for (unsigned number = first; number < std::min(first + SIZE, launch.width * launch.height); number++)
      lanes.emplace_back(launch, team, number);
  }

  bool has_ended() const {
    return std::all_of(lanes.begin(), lanes.end(), [](const Thread &lane) { return lane.has_ended(); });
  }

  // Runs for a while, or up to one of the team's barriers.
  std::optional<Arrival> run() {
    for (int turn = 0; turn < 16 && !has_ended(); turn++) {
      Group group = furthest_behind(false);
      if (!group.empty()) run_to_next_branch(group);
      else if (auto arrival = meet(furthest_behind(true))) return arrival;
    }
    return std::nullopt;
  }

 private:
  using Group = std::vector<Thread *>;
  std::vector<Thread> lanes;

  // A lane in a call is behind its caller's other lanes.
  Group furthest_behind(bool is_waiting) {
    Group group;
    for (Thread &lane : lanes) {
      if (lane.has_ended() || lane.is_waiting != is_waiting) continue;
      if (!group.empty()) {
        auto own = std::pair(-long(lane.depth()), lane.next()), best = std::pair(-long(group[0]->depth()), group[0]->next());
        if (own > best) continue;
        if (own < best) group.clear();
      }
      group.push_back(&lane);
    }
    return group;
  }

  void run_to_next_branch(const Group &group) {
    for (;;) {
      const Instruction &in = *group[0]->next();
      for (Thread *lane : group) {
        if (in.action >= Instruction::SHUFFLE && lane->is_enabled(in)) lane->is_waiting = true;
        else step(*lane, in);
      }
      if (in.action >= Instruction::BRANCH) return;
    }
  }

  static void step(Thread &lane, const Instruction &in) try {
    lane.step();
  } catch (const Fault &fault) {
    throw Fault(fault.code, fault.what() + (" at " + in.spelling + " in " + lane.function_name()));
  }

  // Every lane has ended or waits, so these have all the company that they will get.
  std::optional<Arrival> meet(const Group &group) {
    const Instruction &in = *group[0]->next();
    if (in.action == Instruction::SHUFFLE) shuffle(in, group);
    if (in.action == Instruction::VOTE) vote(in, group);
    Arrival arrival{};
    if (in.action == Instruction::BARRIER) {
      unsigned threads = in.operands.size() > 1 ? group[0]->read(in.operands[1]) : 0;
      arrival = {int(group[0]->read(in.operands[0])), threads, !in.has("arrive")};
    }
    for (Thread *lane : group) lane->is_waiting = false, lane->advance();
    return in.action == Instruction::BARRIER ? std::optional(arrival) : std::nullopt;
  }

  void shuffle(const Instruction &in, const Group &group) {
    std::optional<Word> offered[SIZE];
    for (Thread *lane : group) offered[lane - lanes.data()] = lane->read(in.operands[1]);
    for (Thread *lane : group) {
      unsigned own = lane - lanes.data(), distance = lane->read(in.operands[2]) % SIZE;
      unsigned source = in.has("idx") ? distance : in.has("up") ? own - distance : in.has("down") ? own + distance : own ^ distance;
      lane->write(in.operands[0], *(source < SIZE && offered[source] ? offered[source] : offered[own]));
    }
  }

  void vote(const Instruction &in, const Group &group) {
    uint32_t ballot = 0;
    for (Thread *lane : group) ballot |= uint32_t(lane->read(in.operands[1]) != 0) << (lane - lanes.data());
    bool all = size_t(std::popcount(ballot)) == group.size();
    Word result = in.has("ballot") ? ballot : in.has("all") ? all : in.has("any") ? ballot != 0 : all || !ballot;
    for (Thread *lane : group) lane->write(in.operands[0], result);
  }
};
