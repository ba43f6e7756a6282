/* The change of epoch, for Spin: one collective of two chunks, in place.
 *
 *     spin -DRANKS=3 -DEPOCHS=3 -DREDUCE=1 -run epoch.pml
 *
 * The network is not a queue. What a node has sent can be read off its state, and may arrive at any
 * later time, again, or never. A packet that goes up arrives at once or never, because an
 * aggregator's answer can be as late as the packet could have been. A tree acts as its root.
 * Odd epochs give each chunk a lane; even ones have one lane, with a window of one chunk.
 *
 * While faults last, every epoch but the last is on offer all the time and has a tree that works.
 * That covers two live controllers, whatever either has heard. Then faults stop: one controller is
 * left, and nothing arrives but from it and its tree. Every step makes progress, so a job that
 * cannot finish shows as an invalid end state.
 *
 * The news of a departure is taken to survive. If it dies with a controller, the others time out.
 */

#ifndef RANKS
#define RANKS 2   /* up to 3 */
#endif
#ifndef EPOCHS
#define EPOCHS 3  /* up to 7 */
#endif
#ifndef LOSSES
#define LOSSES 1  /* contributions that may be forgiven */
#endif
#ifndef REDUCE
#define REDUCE 0  /* if 1, all ranks but the first get bare headers */
#endif
#ifndef NAMED
#define NAMED 0   /* where results name the ranks that they lack: 1 in even epochs, 2 in odd, 3 in all */
#endif
#ifndef WITHOUT
#define WITHOUT 0 /* a rule to break */
#endif
#define CHUNKS 2

/* The rules. */
#define FREEZE 1            /* Accepting an epoch ends the taking of older packets. */
#define RISING_EPOCHS 2     /* A rank accepts only an epoch above its own. */
#define FLAGGED_RESULT 3    /* A replay sends a result as such, and it beats a sum. */
#define SETTLED_WINS 4      /* The word that all hold a chunk beats both. */
#define KEPT_TAIL 5         /* A rank keeps a copy of the last window until it is settled. */
#define COPY_AT_FREEZE 6    /* And of all else that it holds when it accepts an epoch. */
#define AWAIT_REPLAY 7      /* An open collective waits for the answers to all that it replays. */
#define PROVISIONAL 8       /* A result that lacks unnamed ranks stays aside until it is settled. */
#define ASIDE_IS_NOT_HELD 9 /* Such a result does not count for the position. */
#define ALIVE_HAS_EPOCH 10  /* A controller outbids an epoch that it hears of from a rank. */
#define LEAVE_SETTLES 11    /* A departure tells the others that all is settled. */
#define REPLAY_NAMES 12     /* A replayed result still names the ranks that it lacks. */
#define BARE_IS_ASIDE 13    /* A bare header that lacks ranks stays aside, even if it names them. */
#define obeys(rule) (WITHOUT != rule)

/* A value is the set of ranks that it counts. A result also has the epoch that made it, since the
 * same floats added in another order give other bits. */
#define ALL ((1 << RANKS) - 1)
#define made_in(e) ((e) << 3)
#define COUNTS_TWICE 64
#define GIVEN_BACK 128

/* What a rank holds. */
#define NOTHING 0
#define ASIDE 1
#define COMMITTED 2

/* The basis of a chunk that it sends. In a slot, the highest wins. */
#define FRESH 0
#define REPLAY 1
#define SETTLED 2

typedef Chunk {
  byte held;
  bool is_settled; /* known to be held by all */
  byte buffer;     /* the caller's: the input, and then the result */
  byte kept;       /* the agent's copy */
  byte received;   /* until it is committed */
  bool is_left_out
}

typedef Member {
  byte epoch = 1;
  bool is_running = true;
  bool has_sent;
  bool is_replaying;
  bool has_returned;
  bool has_left;
  Chunk chunks[CHUNKS]
}

typedef Slot {
  byte basis;
  byte sum;
  byte heard; /* this and the rest are sets of ranks */
  byte forgiven;
  byte confirmed
}

typedef Tree {
  byte accepted;
  byte start; /* the least position */
  Slot slots[CHUNKS]
}

Member members[RANKS];
Tree trees[EPOCHS + 1];
byte losses;
bool is_calm;
byte live_epoch; /* the last controller's; 0 if it has none, or has lost its tree */
byte departed;   /* a set of ranks */
byte delivered[CHUNKS]; /* for the checks only: what ranks have committed */

hidden byte i, j, basis_sent, value, lacking;
hidden byte counted_once, reported_rightly, same_bits, reads_own_memory, settled_is_held;

#define me members[rank]
#define MY_BIT (1 << rank)
#define mine(c) me.chunks[c]
#define slot(e, c) trees[e].slots[c]
#define GETS_PAYLOAD (!REDUCE || rank == 0)
#define is_heard(e) (!is_calm || e == live_epoch)
#define IS_AT_WORK (me.is_running && !me.has_left && is_heard(me.epoch))
#define HAS_ONE_LANE (me.epoch % 2 == 0)
#define all_chunks(test) (test(0) && test(1))
#define all_ranks(test) (test(0) && test(1) && test(RANKS - 1))

/* Spin reports a failure by the property's name. */
inline require(property, condition) {
  property = (condition);
  assert(property)
}

inline commit(c) {
  value = mine(c).received;
  require(counted_once, !(value & COUNTS_TWICE));
  require(reported_rightly, mine(c).is_left_out == !(value & MY_BIT));
  require(reported_rightly, !delivered[c] || (delivered[c] & ALL) == (value & ALL));
  if
  :: GETS_PAYLOAD ->
     require(same_bits, delivered[c] <= ALL || delivered[c] == value);
     delivered[c] = value;
     mine(c).buffer = value
  :: else -> delivered[c] = delivered[c] | (value & ALL)
  fi;
  mine(c).held = COMMITTED;
  mine(c).received = 0
}

inline settle(c) {
  require(settled_is_held, mine(c).held != NOTHING);
  if
  :: mine(c).held == ASIDE -> commit(c)
  :: else
  fi;
  mine(c).is_settled = true;
  mine(c).kept = GIVEN_BACK
}

inline keep_copy(c) {
  if
  :: mine(c).held == COMMITTED && !mine(c).is_settled && !me.has_returned ->
     mine(c).kept = mine(c).buffer
  :: else
  fi
}

/* Data. */

#define is_stable(c) (c < trees[me.epoch].start || slot(me.epoch, c).confirmed == ALL)
#define has_credit(c) (c == 0 || !HAS_ONE_LANE || (is_stable(0) && mine(0).is_settled))
#define may_send(c) \
  (IS_AT_WORK && c >= trees[me.epoch].start && has_credit(c) && \
   !(slot(me.epoch, c).heard & MY_BIT))

inline send(c) {
  if
  :: mine(c).is_settled ->
     basis_sent = (obeys(SETTLED_WINS) -> SETTLED : FRESH);
     value = 0
  :: else ->
     basis_sent = (obeys(FLAGGED_RESULT) && GETS_PAYLOAD && mine(c).held == COMMITTED ->
                   REPLAY : FRESH);
     value = (me.has_returned -> mine(c).kept : mine(c).buffer);
     require(reads_own_memory, value != GIVEN_BACK)
  fi;
  combine(slot(me.epoch, c));
  me.has_sent = true
}

inline combine(target) {
  if
  :: basis_sent > target.basis -> target.basis = basis_sent; target.sum = value
  :: basis_sent == FRESH && target.basis == FRESH ->
     target.sum = target.sum | (value & ALL) | made_in(me.epoch) |
                  (target.sum & value & ALL -> COUNTS_TWICE : 0)
  :: else
  fi;
  target.heard = target.heard | MY_BIT
}

#define may_be_forgiven(c) \
  (may_send(c) && !is_calm && !me.is_replaying && losses < LOSSES && \
   (slot(me.epoch, c).forgiven | MY_BIT) != ALL)

inline be_forgiven(c) {
  slot(me.epoch, c).heard = slot(me.epoch, c).heard | MY_BIT;
  slot(me.epoch, c).forgiven = slot(me.epoch, c).forgiven | MY_BIT;
  me.has_sent = true;
  losses++
}

#define has_result_for_me(e, c) (slot(e, c).heard == ALL && !(slot(e, c).confirmed & MY_BIT))

#define is_named(e, c) (slot(e, c).basis == REPLAY || (NAMED >> (e % 2)) & 1)

inline take_result(source, c) {
  slot(source, c).confirmed = slot(source, c).confirmed | MY_BIT;
  if
  :: slot(source, c).basis == SETTLED -> settle(c)
  :: slot(source, c).basis != SETTLED && mine(c).held != COMMITTED ->
     mine(c).received = slot(source, c).sum;
     lacking = (slot(source, c).basis == FRESH -> slot(source, c).forgiven :
                (NAMED && obeys(REPLAY_NAMES) -> ALL & ~slot(source, c).sum : 0));
     mine(c).is_left_out = (lacking & MY_BIT) != 0;
     hold(c, (lacking && !(is_named(source, c) && (GETS_PAYLOAD || !obeys(BARE_IS_ASIDE)))))
  :: else
  fi
}

inline hold(c, is_provisional) {
  if
  :: obeys(PROVISIONAL) && is_provisional -> mine(c).held = ASIDE
  :: else -> commit(c)
  fi;
  if
  :: obeys(KEPT_TAIL) && (c == CHUNKS - 1 || !HAS_ONE_LANE) -> keep_copy(c)
  :: else
  fi
}

#define is_committed(c) (mine(c).held == COMMITTED)
#define is_answered(c) (c < trees[me.epoch].start || slot(me.epoch, c).confirmed & MY_BIT)
#define MAY_RETURN \
  (!me.has_returned && all_chunks(is_committed) && \
   (!obeys(AWAIT_REPLAY) || (IS_AT_WORK && all_chunks(is_answered))))

inline return_to_caller() {
  for (i : 0 .. CHUNKS - 1) { mine(i).buffer = GIVEN_BACK }
  me.has_returned = true
}

/* Control. */

#define may_accept(e) \
  (e <= EPOCHS && !me.has_left && (is_calm -> e == live_epoch : e < EPOCHS) && \
   (obeys(RISING_EPOCHS) || is_calm -> e > me.epoch : e != me.epoch))

#define counts_as_held(c) (is_committed(c) || (!obeys(ASIDE_IS_NOT_HELD) && mine(c).held == ASIDE))
#define POSITION (counts_as_held(0) -> (counts_as_held(1) -> 2 : 1) : 0)

inline accept(e) {
  if
  :: !trees[e].accepted || POSITION < trees[e].start -> trees[e].start = POSITION
  :: else
  fi;
  if
  :: obeys(COPY_AT_FREEZE) -> keep_copy(0); keep_copy(1)
  :: else
  fi;
  trees[e].accepted = trees[e].accepted | MY_BIT;
  me.epoch = e;
  me.is_running = false;
  me.is_replaying = me.has_sent;
  forget_trees()
}

#define MAY_RUN \
  (!me.is_running && !me.has_left && is_heard(me.epoch) && trees[me.epoch].accepted == ALL)

inline take_run() {
  for (i : 1 .. trees[me.epoch].start) { settle(i - 1) }
  me.is_running = true
}

#define knows_settled(c) mine(c).is_settled

inline leave() {
  me.has_left = true;
  departed = departed | MY_BIT
}

inline take_end() {
  for (i : 0 .. CHUNKS - 1) { settle(i) }
  return_to_caller();
  leave()
}

/* Only to merge states: clears each tree that no rank can hear from again. */
#define is_past_i(r) (members[r].epoch > i)
inline forget_trees() {
  for (i : 1 .. EPOCHS) {
    if
    :: !is_heard(i) || (obeys(FREEZE) && obeys(RISING_EPOCHS) && all_ranks(is_past_i)) ->
       trees[i].accepted = 0;
       trees[i].start = 0;
       for (j : 0 .. CHUNKS - 1) {
         slot(i, j).sum = 0;
         slot(i, j).basis = FRESH;
         slot(i, j).heard = 0;
         slot(i, j).forgiven = 0;
         slot(i, j).confirmed = 0
       }
    :: else
    fi
  }
  skip
}

#define chunk_steps(c) \
  :: d_step { may_send(c) -> send(c) } \
  :: d_step { may_be_forgiven(c) -> be_forgiven(c) } \
  :: d_step { IS_AT_WORK && has_result_for_me(me.epoch, c) -> take_result(me.epoch, c) } \
  :: d_step { IS_AT_WORK && is_stable(c) && !mine(c).is_settled -> settle(c) }

#define accept_step(e) :: d_step { may_accept(e) -> accept(e) }

proctype Rank(byte rank) {
  do
  chunk_steps(0)
  chunk_steps(1)
  accept_step(1) accept_step(2) accept_step(3) accept_step(4)
  accept_step(5) accept_step(6) accept_step(7)
  :: d_step { MAY_RUN -> take_run() }
  :: d_step { MAY_RETURN -> return_to_caller() }
  :: d_step { !me.has_left && me.has_returned && all_chunks(knows_settled) -> leave() }
  :: d_step { !me.has_left && departed && obeys(LEAVE_SETTLES) -> take_end() }
  :: d_step { !obeys(FREEZE) && !is_calm && has_result_for_me(1, 0) -> take_result(1, 0) }
  :: departed == ALL -> break
  od
}

#define is_not_ahead(r) (members[r].epoch <= live_epoch)

proctype LastController() {
  atomic {
    select (live_epoch : 0 .. EPOCHS - 1);
    d_step { is_calm = true; forget_trees() }
  }
end:
  d_step {
    !departed && (live_epoch == 0 || (obeys(ALIVE_HAS_EPOCH) && !all_ranks(is_not_ahead))) ->
    live_epoch = EPOCHS;
    forget_trees()
  }
}

init {
  atomic {
    d_step {
      for (i : 0 .. RANKS - 1) {
        for (j : 0 .. CHUNKS - 1) {
          members[i].chunks[j].buffer = 1 << i;
          members[i].chunks[j].kept = GIVEN_BACK
        }
      }
      trees[1].accepted = ALL
    }
    do
    :: _nr_pr <= RANKS -> run Rank(_nr_pr - 1)
    :: else -> break
    od;
    run LastController()
  }
}
