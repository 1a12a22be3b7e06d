// One team of a launch: warps that take turns, and meet at numbered barriers.
#pragma once
#include <list>

#include "warp.h"

class Team {
 public:
  Team(const Launch &launch, unsigned number) {
    for (unsigned first = 0; first < launch.width * launch.height; first += Warp::SIZE)
      members.push_back({Warp(launch, number, first)});
  }

  void run() {
    while (!members.empty()) {
      bool has_moved = false;
      for (Member &member : members) {
        if (member.barrier) continue;
        has_moved = true;
        if (auto arrival = member.warp.run()) arrive(member, *arrival);
      }
      if (!has_moved) throw Fault(Fault::HANG, "a barrier that the rest of the team never reaches");
      members.remove_if([](const Member &member) { return member.warp.has_ended(); });
      open_full_barriers();
    }
  }

 private:
  struct Member { Warp warp; std::optional<int> barrier; };
  struct Barrier { unsigned arrived = 0, expected = 0; };
  std::list<Member> members;
  std::map<int, Barrier> barriers;

  void arrive(Member &member, Warp::Arrival arrival) {
    barriers[arrival.barrier].arrived += Warp::SIZE;
    barriers[arrival.barrier].expected = arrival.threads;
    if (arrival.waits) member.barrier = arrival.barrier;
    open_full_barriers();
  }

  // One for the whole team does not wait for warps that have ended.
  void open_full_barriers() {
    for (auto &[number, barrier] : barriers) {
      if (barrier.arrived < (barrier.expected ? barrier.expected : members.size() * Warp::SIZE)) continue;
      barrier = {};
      for (Member &member : members)
        if (member.barrier == number) member.barrier.reset();
    }
  }
};
