//! Who may displace whom, which victims a start needs, and what happens to them.

use super::Controller;
use super::job::{Job, JobKey, Way};
use super::queue::Entry;
use super::selection::Field;
use crate::matcher::{Attempt, Placement, Sequel, Trial};
use crate::site::{PreemptAction, PreemptBy, PreemptMode};
use crate::{NodeSet, Seconds};

/// Nodes on which a job would fit once its victims are gone.
pub(super) struct Takeover {
    pub nodes: NodeSet,
    pub victims: Vec<JobKey>,
    /// The nodes of each earlier round. Slurm tries a start on those alone, which may need no victim after all.
    pub earlier_choices: Vec<NodeSet>,
}

impl Controller<'_> {
    /// The partition's or the QOS's own mode, whichever the site preempts by.
    fn own_mode(&self, way: &Way) -> Option<PreemptMode> {
        match self.site.preemption.by? {
            PreemptBy::PartitionTier => self.site.partitions[way.choice.partition].preempt_mode,
            PreemptBy::Qos => self.site.accounting.qos[way.qos?].preempt_mode,
        }
    }

    /// What happens to a job that runs in this way when it is preempted.
    pub(super) fn preempt_action(&self, way: &Way) -> PreemptAction {
        let preemption = &self.site.preemption;
        preemption.by.map_or(PreemptAction::Off, |_| self.own_mode(way).unwrap_or(preemption.mode).action)
    }

    fn modes(&self, way: &Way) -> [PreemptMode; 2] {
        [self.own_mode(way).unwrap_or_default(), self.site.preemption.mode]
    }

    fn may_preempt(&self, way: &Way, victim: &Way, victim_priority: u32) -> bool {
        let modes = self.modes(way);
        let (within, by_priority) = (modes.iter().any(|mode| mode.within), modes.iter().any(|mode| mode.by_priority));
        match (self.site.preemption.by, way.qos.zip(victim.qos)) {
            (Some(PreemptBy::PartitionTier), _) => {
                let tier = |way: &Way| self.site.partitions[way.choice.partition].tier;
                tier(way) > tier(victim) && (!by_priority || way.priority >= victim_priority)
            }
            (Some(PreemptBy::Qos), Some((ours, theirs))) if ours == theirs => within && way.priority > victim_priority,
            (Some(PreemptBy::Qos), Some((ours, theirs))) => {
                self.site.accounting.qos[ours].preempts.contains(&theirs)
                    && (!by_priority || way.priority > victim_priority)
            }
            _ => false,
        }
    }

    /// False if no job at all could be its victim.
    #[inline]
    pub(super) fn may_preempt_anybody(&self, way: &Way) -> bool {
        let partitions = &self.site.partitions;
        match self.site.preemption.by {
            None => false,
            Some(PreemptBy::PartitionTier) => {
                partitions.iter().any(|other| other.tier < partitions[way.choice.partition].tier)
            }
            Some(PreemptBy::Qos) => {
                way.qos.is_some_and(|qos| !self.site.accounting.qos[qos].preempts.is_empty())
                    || self.modes(way).iter().any(|mode| mode.within)
            }
        }
    }

    /// Whether an entry goes before another in the queue because it could preempt it.
    pub(super) fn outranks(&self, entry: &Entry, other: &Entry) -> bool {
        let way = |entry: &Entry| &self.jobs[entry.job].ways[entry.way()];
        let nodes = |entry: &Entry| &self.site.partitions[entry.partition].nodes;
        entry.preempts
            && self.may_preempt(way(entry), way(other), other.priority())
            && (self.site.preemption.by == Some(PreemptBy::Qos) || nodes(entry).overlaps(nodes(other)))
    }

    fn is_exempt(&self, job: &Job) -> bool {
        let (preemption, way) = (&self.site.preemption, job.way());
        let own_time = way.standing.and_then(|standing| self.limits.standings[standing].exempt_time);
        preemption.min_exempt_priority.is_some_and(|threshold| job.priority > threshold)
            || !self.has_come(job.running().start + own_time.unwrap_or(preemption.exempt_time))
    }

    /// The running jobs that pass a test and that nothing shields from preemption, in the order of their ends.
    fn exposed(&self, test: impl Fn(JobKey, &Job) -> bool) -> impl Iterator<Item = JobKey> {
        self.cluster.by_end.iter().map(|running| running.job).filter(move |&key| {
            let job = &self.jobs[key];
            test(key, job) && self.preempt_action(job.way()) != PreemptAction::Off && !self.is_exempt(job)
        })
    }

    fn runs_in(&self, key: JobKey, way: &Way) -> bool {
        self.cluster.footprints[key].overlaps(&self.site.partitions[way.choice.partition].nodes)
    }

    /// The jobs that the entry may displace.
    pub(super) fn preemptable_by(&self, entry: &Entry) -> impl Iterator<Item = JobKey> {
        let job = &self.jobs[entry.job];
        let way = &job.ways[entry.way()];
        let is_prey = move |key, other: &Job| {
            self.may_preempt(way, other.way(), other.priority)
                && (self.runs_in(key, way) || shares_a_licence(job, other))
        };
        entry.preempts.then(|| self.exposed(is_prey)).into_iter().flatten()
    }

    /// The jobs that one in this partition and QOS may displace, whatever the priorities.
    pub(super) fn victims_of(&self, way: &Way) -> impl Iterator<Item = JobKey> {
        let highest = Way { priority: u32::MAX, ..*way };
        self.exposed(move |key, other| self.may_preempt(&highest, other.way(), 0) && self.runs_in(key, &highest))
    }

    /// Whether licences or priorities set its victims apart from those of its partition and QOS.
    pub(super) fn has_victims_of_its_own(&self, entry: &Entry) -> bool {
        let job = &self.jobs[entry.job];
        !job.licences.is_empty()
            || self.modes(&job.ways[entry.way()]).iter().any(|mode| mode.within || mode.by_priority)
    }

    /// The jobs that the entry may displace, cheapest first.
    fn victims_in_order(&self, entry: &Entry) -> Vec<JobKey> {
        let Some(by) = self.site.preemption.by else { return Vec::new() };
        let mut keys: Vec<JobKey> = self.preemptable_by(entry).collect();
        keys.sort_by_cached_key(|&key| {
            let (other, way) = (&self.jobs[key], self.jobs[key].way());
            let importance = match by {
                PreemptBy::PartitionTier => self.site.partitions[way.choice.partition].tier,
                PreemptBy::Qos => way.qos.map_or(0, |qos| self.site.accounting.qos[qos].priority),
            };
            let cost = (i64::from(importance.min(u16::MAX.into())), other.running().amounts.nodes);
            (if self.site.preemption.youngest_first { (-other.running().start.0, 0) } else { cost }, other.serial)
        });
        keys
    }

    /// Under `preempt/qos`, gives the job cores of jobs that it may suspend; gang scheduling then decides who runs.
    pub(super) fn place_over_suspendable_jobs(&mut self, entry: &Entry, field: &Field) -> Option<Placement> {
        if !self.site.preemption.gang || self.site.preemption.by != Some(PreemptBy::Qos) {
            return None;
        }
        let (prey, waived) = (self.victims_in_order(entry), self.switches_are_waived(entry.job));
        let pauses = |this: &Self, key: JobKey| this.preempt_action(this.jobs[key].way()) == PreemptAction::Suspend;
        prey.first().filter(|&&first| pauses(self, first))?;
        self.imagine_as_they_are(&field.access);
        for key in prey {
            let stay = self.jobs[key].running();
            if pauses(self, key) && !stay.gives_up_cores() {
                let shares = stay.placement.shares.iter().filter(|share| field.open.contains(share.node));
                shares.for_each(|share| self.vision.alter(&self.cluster, share.node).suspend(share));
                let attempt = Self::attempt(&self.cluster, field.shape, &field.open, waived);
                if let Ok(placement) = self.matcher.place(&attempt, &self.vision.over(&self.cluster)) {
                    return Some(placement);
                }
            }
        }
        None
    }

    /// Looks for victims whose end would let the job start.
    pub(super) fn plan_preemption(
        &mut self,
        entry: &Entry,
        field: &Field,
        short_of_licences: bool,
    ) -> Option<Takeover> {
        if short_of_licences && !self.site.preemption.reclaim_licences {
            return None;
        }
        let mut prey = self.victims_in_order(entry);
        if prey.is_empty() {
            return None;
        }
        let nodes = self.with_nodes_of(prey.iter().copied(), field);
        let known = prey.len();
        prey.retain(|&key| self.preempt_action(self.jobs[key].way()) != PreemptAction::Suspend);
        let mut earlier_choices = Vec::new();
        for round in 0.. {
            let (last, trial) = self.release_until_it_fits(entry, field, &nodes, &prey)?;
            let overlap = |key: &JobKey| {
                self.jobs[*key]
                    .running()
                    .placement
                    .shares
                    .iter()
                    .filter(|share| trial.nodes.contains(share.node))
                    .count()
            };
            if round > self.site.preemption.reorder_count as usize || known <= round + 1 {
                let is_needed = |key: &JobKey| {
                    overlap(key) > 0 || short_of_licences && shares_a_licence(&self.jobs[entry.job], &self.jobs[*key])
                };
                let victims: Vec<JobKey> = prey[..=last].iter().copied().filter(is_needed).collect();
                return Some(Takeover { nodes: trial.nodes, victims, earlier_choices });
            }
            // The victim that made the difference goes first, so that the next round may need fewer.
            prey[..=last].rotate_right(1);
            if !self.site.preemption.strict_order {
                prey[1..=last].sort_by_cached_key(|key| std::cmp::Reverse(overlap(key)));
            }
            earlier_choices.push(trial.nodes);
        }
        None
    }

    /// The open nodes, and those within reach that these jobs hold whole.
    pub(super) fn with_nodes_of(&self, prey: impl Iterator<Item = JobKey>, field: &Field) -> NodeSet {
        let mut nodes = field.open.clone();
        let stays = prey.map(|key| self.jobs[key].running()).filter(|stay| stay.whole_node);
        for share in stays.flat_map(|stay| &stay.placement.shares) {
            nodes.set(share.node, field.reachable.contains(share.node));
        }
        nodes
    }

    /// Imagines jobs gone one after another; gives the position of the one after which the entry fits.
    fn release_until_it_fits(
        &mut self,
        entry: &Entry,
        field: &Field,
        nodes: &NodeSet,
        prey: &[JobKey],
    ) -> Option<(usize, Trial)> {
        if prey.is_empty() {
            return None;
        }
        self.imagine_as_they_are(&field.access);
        let mut hopeful = self.worth_a_look(field.shape, nodes, None);
        let fewest = self.matcher.shape(field.shape).node_range.0 as usize;
        let (waived, job) = (self.switches_are_waived(entry.job), &self.jobs[entry.job]);
        let length = self.length_against_reservations(entry, job.time_limit);
        let deficit =
            |&(licence, count): &(u32, u64)| (licence, self.licence_deficit(entry, licence, count, self.now, length));
        let mut deficits: Vec<(u32, u64)> = job.licences.iter().map(deficit).collect();
        for (position, &key) in prey.iter().enumerate() {
            let victim = &self.jobs[key];
            let mut helps = false;
            for share in victim.running().placement.shares.iter().filter(|share| nodes.contains(share.node)) {
                self.vision.release(&self.cluster, victim.running(), share);
                hopeful.insert(share.node);
                helps = true;
            }
            for (licence, deficit) in deficits.iter_mut().filter(|(_, deficit)| *deficit > 0) {
                let freed = victim.licences.iter().find(|(held, _)| held == licence).map_or(0, |&(_, count)| count);
                (*deficit, helps) = (deficit.saturating_sub(freed), helps || freed > 0);
            }
            if helps && deficits.iter().all(|&(_, deficit)| deficit == 0) && hopeful.has_at_least(fewest) {
                let attempt = Attempt {
                    heavier: field.heavier.as_ref(),
                    sequel: Sequel::Next,
                    ..Self::attempt(&self.cluster, field.shape, &hopeful, waived)
                };
                if let Ok(trial) = self.matcher.choose_nodes(&attempt, &self.vision.over(&self.cluster)) {
                    self.note_estimate(entry, &trial);
                    return Some((position, trial));
                }
            }
        }
        None
    }

    /// Tells the victims to go, unless the job did so only moments ago.
    pub(super) fn preempt(&mut self, key: JobKey, victims: &[JobKey]) {
        let pause = self.site.scheduler.kill_wait + self.site.scheduler.message_timeout;
        if victims.is_empty() || self.jobs[key].preempted_others_at.is_some_and(|time| !self.has_come(time + pause)) {
            return;
        }
        (self.jobs[key].preempted_others_at, self.jobs[key].preempting_in_pass) = (Some(self.now), self.pass);
        self.note_change();
        for &victim in victims {
            let (stay, now) = (self.jobs[victim].running(), self.now);
            let grace = self.grace_time(self.jobs[victim].way());
            if grace == 0 || stay.preempted && now >= stay.expected_end {
                self.jobs[victim].running_mut().preempted = true;
                self.evict(victim);
            } else if !stay.preempted {
                self.alter_stay(victim, |this| {
                    let stay = this.jobs[victim].running_mut();
                    (stay.preempted, stay.expected_end) = (true, stay.expected_end.min(now + grace));
                    stay.planned_end = stay.planned_end.min(stay.expected_end);
                });
                self.touch();
            }
        }
    }

    fn grace_time(&self, way: &Way) -> Seconds {
        match self.site.preemption.by {
            Some(PreemptBy::Qos) => way.qos.map_or(0, |qos| self.site.accounting.qos[qos].grace_time),
            _ => self.site.partitions[way.choice.partition].grace_time,
        }
    }
}

fn shares_a_licence(job: &Job, other: &Job) -> bool {
    job.licences.iter().any(|(licence, _)| other.licences.iter().any(|(held, _)| held == licence))
}
