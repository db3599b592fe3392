//! Power saving: idle nodes switch off, and boot again when a job is given them.

use super::Controller;
use crate::events::EventQueue;
use crate::matcher::Placement;
use crate::site::Partition;
use crate::{Limit, MINUTE, NodeId, Seconds, SimTime, Site};

/// How often idle nodes are looked for.
const SCAN: Seconds = 10;

#[derive(Default)]
pub(super) struct Power {
    /// Each node's next step: it has been idle long enough, is off, or has booted.
    steps: EventQueue<NodeId>,
    times: Vec<Times>,
    suspends: Rate,
    resumes: Rate,
}

/// A node's settings: the longest that any of its partitions gives, or else the cluster's.
struct Times {
    idle: Option<Seconds>,
    shutdown: Seconds,
    boot: Seconds,
    booted_at: SimTime,
}

/// Spaces out actions to so many a minute, once a minute's worth has been used.
#[derive(Default)]
struct Rate {
    per_minute: u32,
    /// When the actions so far would be through at a steady pace, in seconds times the rate.
    backlog_ends: i64,
}

impl Rate {
    fn next_slot(&self, now: SimTime) -> SimTime {
        let rate = i64::from(self.per_minute);
        if rate == 0 { now } else { now.max(SimTime((self.backlog_ends + MINUTE + rate - 1) / rate - MINUTE)) }
    }

    fn take(&mut self, now: SimTime) -> SimTime {
        let slot = self.next_slot(now);
        self.backlog_ends = self.backlog_ends.max(now.0 * i64::from(self.per_minute)) + MINUTE;
        slot
    }
}

impl Power {
    pub fn new(site: &Site) -> Self {
        let settings = &site.power;
        let rate = |per_minute| Rate { per_minute, backlog_ends: 0 };
        let mut power =
            Self { suspends: rate(settings.suspend_rate), resumes: rate(settings.resume_rate), ..Self::default() };
        let any_off = site.nodes.iter().any(|node| node.state == crate::site::InitialState::PoweredDown);
        for (node, _) in site.each_node().filter(|_| settings.enabled || any_off) {
            let partitions = || site.partitions.iter().filter(|partition| partition.nodes.contains(node));
            let longest = |own: fn(&Partition) -> Option<Seconds>| partitions().filter_map(own).max();
            let idle = partitions()
                .filter_map(|partition| partition.suspend_after)
                .max()
                .map_or(settings.suspend_after, Limit::seconds);
            let at_once = partitions().any(|partition| partition.power_down_on_idle);
            power.times.push(Times {
                idle: if at_once { Some(0) } else { idle }.filter(|_| settings.enabled),
                shutdown: longest(|partition| partition.suspend_timeout).unwrap_or(settings.suspend_timeout),
                boot: settings
                    .boot_time
                    .or(longest(|partition| partition.resume_timeout))
                    .unwrap_or(settings.resume_timeout),
                booted_at: SimTime::ZERO,
            });
            power.start_idling(node, SimTime::ZERO);
        }
        power
    }

    pub fn next(&self) -> Option<SimTime> {
        self.steps.peek().map(|(time, _)| time)
    }

    pub fn start_idling(&mut self, node: NodeId, now: SimTime) {
        if let Some(idle) =
            self.times.get(node.index()).filter(|times| times.booted_at <= now).and_then(|times| times.idle)
        {
            self.steps.schedule((now + idle + 1).ceil_to(SCAN), node);
        }
    }
}

impl Controller<'_> {
    /// Boots the placement's nodes that are off; tells when all of them are up.
    pub(super) fn power_up(&mut self, placement: &Placement) -> SimTime {
        let mut ready = SimTime(i64::MIN);
        if self.power.times.is_empty() {
            return ready;
        }
        for node in placement.shares.iter().map(|share| share.node) {
            let times = &mut self.power.times[node];
            if self.cluster.powered_down.contains(node) {
                times.booted_at = self.power.resumes.take(self.now) + times.boot;
                self.power.steps.schedule(times.booted_at, node);
                self.cluster.powered_down.remove(node);
                self.cluster.powering_up.insert(node);
            }
            if self.cluster.powering_up.contains(node) {
                ready = ready.max(times.booted_at);
            }
        }
        ready
    }

    pub(super) fn switch_nodes(&mut self) {
        while let Some((_, node)) = self.power.steps.peek().filter(|&(time, _)| time <= self.now) {
            self.power.steps.pop();
            let cluster = &mut self.cluster;
            if cluster.powering_up.contains(node) {
                cluster.powering_up.remove(node);
                self.power.start_idling(node, self.now);
            } else if cluster.powering_down.contains(node) {
                cluster.powering_down.remove(node);
                cluster.powered_down.insert(node);
                cluster.review_state_of(node);
            } else if !self.begin_shutdown(node) {
                continue;
            }
            self.note_change();
            self.touch();
        }
    }

    /// Switches off a node whose idle time is up, unless it is in use or exempt; tells whether it did.
    fn begin_shutdown(&mut self, node: NodeId) -> bool {
        let cluster = &self.cluster;
        let is_idle =
            |node| ![&cluster.busy, &cluster.completing, &cluster.powered_down].iter().any(|set| set.contains(node));
        if !is_idle(node) {
            return false;
        }
        let mut again = self.power.suspends.next_slot(self.now);
        for (nodes, count) in self.site.power.kept_on.iter().filter(|(nodes, _)| nodes.contains(node)) {
            let Some(count) = *count else { return false };
            let on = nodes.without(&cluster.powered_down).without(&cluster.powering_down);
            if on.len() <= count as usize {
                again = again.max(self.now + self.power.times[node].idle.unwrap_or(0).max(SCAN));
            }
        }
        if again > self.now {
            self.power.steps.schedule(again, node);
            return false;
        }
        self.power.suspends.take(self.now);
        self.power.steps.schedule((self.now + self.power.times[node].shutdown + 1).ceil_to(SCAN), node);
        self.cluster.powering_down.insert(node);
        self.cluster.review_state_of(node);
        true
    }
}
