"""The laws of docs/alarms.md, as checks on a story. They see what a user sees, and the simulator's truth."""

import math
import re
from collections import Counter
from itertools import takewhile

from edgephm.health.replay import replay
from edgephm.reading import KEY_GASES, LABELS
from edgephm.records.event import RANK, TRANSFORMER_KINDS
from edgephm.times import DAY
from tests.health.rig import tracker

TABLE_2 = {"h2": 90, "ch4": 50, "c2h6": 40, "c2h4": 100, "c2h2": 7, "co": 600}
# So much new gas, and a quarter of the level besides, is beyond any noise or excuse in these stories.
UNMISTAKABLE = {"h2": 60, "c2h4": 20, "c2h2": 6}
BLIND = {"zeros", "invalid", "air", "percent"}
# Steps after which the live alarms need no longer be those of the stored readings alone.
ACTS_OF_PEOPLE = {"shelve", "rebaseline", "restore", "purge", "lose_cache", "wrong_clock"}
OUT_OF_TURN = {"import_old_log", "import_missed", "backlog", "sample"}


class BreachError(AssertionError):
    pass


class Laws:
    def __init__(self, story):
        self.story, self.gateway = story, story.gateway
        self.sent, self.events, self.done = [], [], set()
        self.ranks = dict.fromkeys(TRANSFORMER_KINDS, 0)
        self.told = {}  # by kind, the monitor's levels at its latest call
        self.called_at = self.sampled_at = -math.inf
        self.baseline_from = -math.inf  # since when the detector has had every reading, and one baseline
        self.clock_set_at = self.degassed_at = -math.inf
        self.removed = Counter()  # fault gas, by the latest degassing

    def require(self, law, holds, what):
        if not holds:
            told = [f"{event.time:%m-%d %H:%M} {event.alarm} {event.event} {event.severity}: {event.message[:150]}"
                    for event in self.events[-8:]]  # fmt: skip
            raise BreachError(
                "\n".join([f"law {law}: {what}", *self.story.steps, f"day {self.story.elapsed / DAY:.2f}", *told])
            )

    @property
    def now(self):
        return self.gateway.true_time

    def before(self, step):
        self.step, self.evidence, self.by_person = step, False, False
        self.done.add(step)
        if step == "degas":
            self.degassed_at, self.removed = self.now, self.story.made(self.story.start)
        # A backlog's true times may be just those that a wrong clock now claims.
        confusable = step == "backlog" and self.story.monitor_error and self.story.missed
        mended = step == "mend" and (self.story.monitor_error or self.gateway.clock_error)
        if step == "wrong_clock" or mended or confusable:
            self.clock_set_at = self.now

    def after(self):
        if self.step != "readings":
            self._follow()
        if self.step in ("import_old_log", "import_missed"):  # a call that it finds rests on the readings of its time
            self.told.clear()
        if self.step in ("restart", "rename", "purge", "back_up", "lose_cache", "restore"):
            calls = [event for event in self.news if event.annunciates and event.alarm in TRANSFORMER_KINDS]
            self.require(6, not calls or self.step == "restore" or self.done & OUT_OF_TURN, f"{self.step} made a call")

    def _follow(self):
        """Law 4: only evidence or a person lowers a gas alarm."""
        self.news = [event for event in self.gateway.new_events() if not event.historic]
        self.events += self.news
        self.require(7, not any("internal error" in event.message for event in self.news), "an internal error")
        status = self.gateway.status(self.story.name)
        self.alarms = {alarm.alarm: alarm for alarm in status.alarms if alarm.active}
        self.state = status.state
        for kind, before in self.ranks.items():
            rank = self.ranks[kind] = RANK[self.alarms[kind].severity] if kind in self.alarms else 0
            told = [event for event in self.news if event.alarm == kind]
            if rank < before:
                self.require(4, self.evidence or self.by_person, f"{kind} fell without evidence")
                self.require(4, told, f"{kind} fell without an event")
                self.require(4, self.evidence or any(event.by for event in told), "nobody is named")
        for event in self.news:
            if event.alarm in TRANSFORMER_KINDS and event.event in ("raised", "escalated", "updated"):
                self._judge_words(event)

    def _judge_words(self, event):
        """Laws 8 and 9."""
        hidden = event.event == "updated" and self.alarms.get(event.alarm) and self.alarms[event.alarm].until
        if (event.annunciates or hidden) and event.evidence.get("origin") == "monitor":
            self.told[event.alarm] = event.evidence["readings"][-1]
        if event.alarm == "gassing" and (event.annunciates or hidden):
            self.called_at = self.now
            made = self.story.made(self.story.start)
            explicable = any(made[gas] for gas in KEY_GASES) or "import_old_log" in self.done or self._can_be_misled()
            self.require(3, explicable or event.severity == "advisory", "a call with no fault")
            if event.severity == "critical" and "import_old_log" not in self.done and not self._can_be_misled():
                self.require(8, made["c2h2"] > 2 or made["c2h4"] > 15 or made["h2"] > 800, "critical without hazard")
        if event.alarm == "gassing" and event.annunciates:
            for words in ("ppm a day|rate that is not known", r"ppm \(", r"UTC: |Sampled [\d-]{10}: "):
                self.require(9, re.search(words, event.message), f"no {words!r} in a call")
            self.require(9, "ample" in event.advice, "a call does not say when to sample")

    def _can_be_misled(self):
        """A rebaseline that does not fit the facts, or a channel that thaws, shows gas that no fault has made."""
        frozen = any(sent.trouble in ("frozen", "frozen channel", "dead channel") for sent in self.sent)
        troubles = {sent.trouble for sent in self.sent}
        if "frozen channel" in troubles and troubles & BLIND:  # it may have frozen at nothing
            return True
        return "degas" in self.done and (frozen or self.done & {"rebaseline", "restore", "sample", "purge"})

    def reading(self, sent):
        self.sent.append(sent)
        # Readings a week apart are taken like samples, two of which may well be the same.
        # And a restored history may never have had the value that is repeated.
        unseen = len(self.sent) > 1 and self.sent[-2].time <= self.baseline_from
        repeated = sent.trouble == "frozen" and self.story.interval <= 5 * DAY and not unseen
        self.evidence = sent.trouble not in BLIND and not repeated
        gassing = self.ranks["gassing"]
        self._follow()
        sound = list(takewhile(lambda each: not each.trouble, reversed(self.sent)))[::-1]
        steady = [each for each in sound if each.time > max(self.baseline_from, self.clock_set_at)]
        if len(steady) >= 5:
            self._is_heard(steady)
            self._is_heard_again(steady)
            self._is_true(sent)
        self._is_not_normal_when_blind()
        if gassing and not self.ranks["gassing"] and len(steady) > 1 and self.now - self.degassed_at > 60 * DAY:
            made = self.story.made(max(self.now - 14 * DAY, steady[0].time), steady[-2].time)
            self.require(4, not self._is_unmistakable(made, sent), "gassing cleared while gas was rising")

    def repeated(self):
        self.evidence, ranks = False, self.ranks.copy()
        sound = [each for each in self.sent[-8:] if not each.trouble and each.time > self.clock_set_at]
        learned = len(sound) == 8 and sound[0].time > self.baseline_from and len(sound[0].gases) > 1
        regular = learned and abs(sound[-1].time - sound[0].time - 7 * self.story.interval) < 1
        self.evidence = not regular
        self._follow()
        self.require(7, self.ranks == ranks or not regular, "a repeated reading changed an alarm")

    def _is_unmistakable(self, made, start):
        """A rebound is excused in proportion to the gas that was removed."""
        rebounding = self.now - self.degassed_at < 90 * DAY
        level = {gas: max(abs(ppm), self.removed[gas] * rebounding) for gas, ppm in start.gases.items()}
        return any(made[gas] > ppm + level[gas] / 4 for gas, ppm in UNMISTAKABLE.items() if gas in level)

    def _is_heard(self, steady):
        """Laws 1, 3, 5 and 7: whatever has happened before, new gas alarms and a new burst is called."""
        after_degassing = [each for each in steady if each.time > self.degassed_at]
        recent = [each for each in after_degassing[2:] if self.now - each.time <= 14 * DAY]
        warming = self.now - max(self.sent[0].time, self.baseline_from) < 16 * DAY and "co2" not in steady[0].gases
        # An old log may have had more gas, which is as good as a degassing.
        dropped = self.now - self.degassed_at < 400 * DAY or "import_old_log" in self.done
        unwitnessed = dropped and "co2" not in steady[0].gases
        if len(recent) < 4 or warming or unwitnessed:
            return
        if self._is_unmistakable(self.story.made(recent[0].time, recent[-3].time), recent[0]):
            self.require(1, self.ranks["gassing"] >= RANK["warning"], "unmistakable gas, and no warning")
        before, burst = (
            self.story.made(recent[-4].time - 16 * DAY, recent[-4].time),
            self.story.made(recent[-4].time, recent[-3].time),
        )
        if self._is_unmistakable({gas: burst[gas] - 2 * before[gas] for gas in burst}, recent[-4]):
            self.require(5, self.called_at > recent[-4].time, "a new burst made no call")
        arc = self.story.made(recent[-2].time)
        if "c2h2" in recent[-1].gases and arc["c2h2"] > 20 + recent[-2].gases["c2h2"] / 2 and arc["h2"] > 30:
            self.require(8, self.ranks["gassing"] == RANK["critical"], "an arc is not critical at its first reading")
            self.require(8, "away" in self.alarms["gassing"].advice, "the advice for an arc keeps nobody away")

    def _is_heard_again(self, steady):
        """Law 2. A rebaseline, a restore or an import may put another detector's word in place of the last call."""
        for kind, gases in (("gassing", KEY_GASES), ("paper", ["co"])):
            told = self.told.get(kind, {})
            own = self.alarms.get(kind) and "Sampled" not in self.alarms[kind].message
            for gas in told.keys() & gases if own and self.ranks[kind] >= RANK["warning"] else ():
                level = min(each.gases[gas] for each in steady[-3:])
                self.require(2, level < 2 * max(told[gas], TABLE_2[gas]), f"{gas} has doubled, from {told[gas]}")

    def _is_true(self, sent):
        """Laws 8 and 9, for the retained state."""
        for kind, alarm in self.alarms.items():
            shown = re.search(r"Measured [^U]*UTC: ([^.]|\.\d)*", alarm.message) if kind in TRANSFORMER_KINDS else None
            for gas, level in sent.gases.items() if shown else ():
                figure = re.search(rf"\b{LABELS[gas]} ([\d,.]*\d)", shown[0])
                stated = float(figure[1].replace(",", "")) if figure else math.nan
                self.require(9, abs(stated - max(level, 0)) <= 0.51, f"{kind} says {gas} is {stated}, not {level}")
            if shown and "switching out" in alarm.advice and "Sampled" not in alarm.message:
                sound = [each.time for each in self.sent if not each.trouble and each.time > self.baseline_from]
                watched = len(sound) > 60 and len(self.sent) == len(sound) and not self.done & {"outage", "degas"}
                made = self.story.made(self.now - 60 * DAY)
                self.require(8, not watched or any(made.values()), "switch out, for gas that stopped long ago")

    def _is_not_normal_when_blind(self):
        """Laws 7 and 10."""
        trouble = self.sent[-1].trouble
        spell = list(takewhile(lambda each: each.trouble == trouble, reversed(self.sent)))
        spell = [each for each in spell if each.time > max(self.clock_set_at, self.baseline_from, self.sampled_at)]
        if trouble in BLIND and len(spell) > 3:
            self.require(10, self.state not in ("normal", "advisory"), f"{self.state} on {trouble}")
        if trouble in BLIND | {"dead channel"} and len(spell) > 3:
            self.require(7, "sensor" in self.alarms, f"no sensor alarm for {trouble}")

    def sample(self, time, gases, judged):
        self.evidence, self.sampled_at = True, self.now
        if judged and gases["c2h2"] > 40 and time == self.now and self.now > getattr(self, "newest_sample", 0):
            level = self.gateway.alarm("level", self.story.name)
            rebaselined = self.now == self.baseline_from or "wrong_clock" in self.done
            self.require(
                7, rebaselined or (level and level.severity == "critical"), "an extreme sample is not critical"
            )
        self.newest_sample = max(time, getattr(self, "newest_sample", 0))

    def imported(self, missed):
        self.evidence = bool(missed) and missed[-1][0] > self.sent[-1].time
        self.sampled_at = self.now if self.evidence else self.sampled_at  # sound readings end a blind spell
        if missed and self.story.monitor_error:  # its true times are ahead of the monitor's
            self.clock_set_at = self.now

    def restored(self):
        self.baseline_from = self.now
        self.told.clear()

    def acted(self, action, details):
        if action in ("shelve", "service", "rebaseline") and details.get("alarm", "gassing") == "gassing":
            steady = len(self.sent) > 6 and all(not each.trouble for each in self.sent[-6:])
            fresh = steady and self.sent[-6].time > max(self.baseline_from, self.clock_set_at, self.degassed_at)
            rising = fresh and self._is_unmistakable(
                self.story.made(self.sent[-2].time, self.sent[-1].time), self.sent[-2]
            )
            hides = action != "service" or self.gateway.alarm("gassing", self.story.name).state == "out_of_service"
            critical = self.ranks["gassing"] == RANK["critical"] and "Sampled" not in self.alarms["gassing"].message
            self.require(4, details["insist"] or not (critical and rising and hides), f"{action} needed no insistence")
        if "rebaseline" in action:
            self.by_person, self.baseline_from = action == "rebaseline", self.now
            self.told.clear()

    def at_the_end(self):
        """Law 6: the stored readings, replayed, give the events that they gave live."""
        if self.done & (ACTS_OF_PEOPLE | OUT_OF_TURN):
            return
        readings = list(self.gateway.core.store.history.readings(self.story.name))

        def outline(events):
            return [
                (event.time, event.alarm, event.event, event.severity, event.fault)
                for event in events
                if event.alarm in (*TRANSFORMER_KINDS, "sensor") and event.event != "acknowledged"
            ]

        self.require(6, outline(self.events) == outline(replay(tracker(), readings)), "replay differs from live")
