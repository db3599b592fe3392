//! An administrator's commands into what the engine carries out.

use sim_core::site::{Command, NodeChange, Partition, PartitionState};
use sim_core::{NodeSet, PartitionId, SimTime, Site};

use super::reservation::{Context, Reservations};
use super::{NodeIndex, accounting, partitions};
use crate::InputError;
use crate::conf::{Config, Line, Pair};
use crate::database::{Database, Verb};
use crate::keys::read;
use crate::notes::Notes;
use crate::setup::{Action, Step, abbreviates, meaning};
use crate::values::{Clock, quoted};

/// What `scontrol update NodeName=` can change beside the state, under the keys of slurm.conf.
const NODE_SETTINGS: [(&str, usize, &str); 5] = [
    ("Weight", 1, "Weight"),
    ("Gres", 1, "Gres"),
    ("Features", 3, "Features"),
    ("AvailableFeatures", 3, "Features"),
    ("ActiveFeatures", 3, "Features"),
];

/// Makes the commands without a time part of the configuration, where they change what it could have said.
pub(crate) fn apply_at_start(config: &mut Config, steps: &[Step]) -> Result<(), InputError> {
    for step in steps.iter().filter(|step| step.at.is_none()) {
        match &step.action {
            Action::Partition(verb, line) => edit_partition(config, *verb, line)?,
            Action::Nodes(line) => {
                for pair in &line.pairs[1..] {
                    let Ok(key) = meaning(&pair.key, "setting", &NODE_SETTINGS) else { continue };
                    config.change_nodes(line.name(), &Pair::new(key, &pair.value, &pair.origin))?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn edit_partition(config: &mut Config, verb: Verb, line: &Line) -> Result<(), InputError> {
    match verb {
        Verb::Add => config.partitions.push(Line::from_iter([line.head().clone()])),
        Verb::Modify => {}
        Verb::Delete => drop(config.partitions.remove(line.head().read(|name| config.partition_index(name))?)),
    }
    line.pairs[1..].iter().try_for_each(|pair| config.change_partition(line.name(), pair))
}

/// The state that commands build on.
struct Timeline<'a> {
    site: &'a mut Site,
    index: &'a NodeIndex<'a>,
    clock: &'a Clock,
    notes: &'a mut Notes,
    /// Only its partitions.
    config: Config,
    reservations: Reservations,
}

/// Gives the site its commands.
pub(super) fn add(
    site: &mut Site,
    config: &Config,
    steps: &[Step],
    mut database: Option<Database>,
    index: &NodeIndex<'_>,
    clock: &Clock,
    notes: &mut Notes,
) -> Result<(), InputError> {
    let is_done = |step: &Step| step.at.is_none() && matches!(step.action, Action::Database(_) | Action::Partition(..));
    let mut steps: Vec<&Step> = steps.iter().filter(|step| !is_done(step)).collect();
    steps.sort_by_key(|step| step.at);
    let mut later = Config::default();
    later.partitions.clone_from(&config.partitions);
    let mut timeline = Timeline { site, index, clock, notes, config: later, reservations: Reservations::default() };
    for (position, step) in steps.iter().enumerate() {
        let now = SimTime(step.at.unwrap_or(0));
        let (Action::Database(edit), Some(database)) = (&step.action, &mut database) else {
            timeline.carry_out(step, now).map_err(|error| step.origin.blame(error))?;
            continue;
        };
        database.apply(edit)?;
        let next = steps.get(position + 1);
        if !next.is_some_and(|next| next.at == step.at && matches!(next.action, Action::Database(_))) {
            let accounting = accounting::snapshot(database, timeline.notes);
            timeline.site.commands.push((now, Command::Accounting(Box::new(accounting))));
        }
    }
    timeline.site.commands.sort_by_key(|&(time, _)| time);
    Ok(())
}

impl Timeline<'_> {
    fn carry_out(&mut self, step: &Step, now: SimTime) -> Result<(), InputError> {
        match &step.action {
            Action::Nodes(line) => self.update_nodes(line, step.at.is_some(), now)?,
            Action::Outage(line) => {
                let since = line.read("Since", |text| self.clock.time(text, now)).unwrap_or_default();
                let sentence = "These nodes were out of service when the output was saved, and stay so from the date \
                                of their reason";
                self.notes.assume_of(sentence, line.name());
                let nodes = self.index.known(line.name())?;
                self.site.commands.push((since.unwrap_or(now).max(now), Command::Nodes(nodes, NodeChange::Drain)));
            }
            Action::Partition(verb, line) => self.update_partition(*verb, line, now)?,
            Action::Reservation(verb, line) => {
                let context = Context { site: self.site, index: self.index, clock: self.clock, now };
                let command = self.reservations.apply(*verb, line, &context, self.notes)?;
                self.site.commands.extend(command.map(|command| (now, command)));
            }
            Action::Jobs(jobs, changes) => {
                let commands =
                    jobs.iter().flat_map(|&job| changes.iter().map(move |&change| Command::Job(job, change)));
                self.site.commands.extend(commands.map(|command| (now, command)));
            }
            Action::Database(_) => {}
        }
        Ok(())
    }

    fn update_nodes(&mut self, line: &Line, is_timed: bool, now: SimTime) -> Result<(), InputError> {
        let states = [
            ("DRAIN", 3, NodeChange::Drain),
            ("FAILING", 3, NodeChange::Drain),
            ("UNDRAIN", 3, NodeChange::Undrain),
            ("DOWN", 3, NodeChange::Down),
            ("RESUME", 3, NodeChange::Resume),
            ("IDLE", 3, NodeChange::Resume),
        ];
        let nodes = line.head().read(|list| self.index.resolve(list))?;
        for pair in &line.pairs[1..] {
            let is = |name, shortest| abbreviates(&pair.key, name, shortest);
            if is("State", 1) {
                let change = pair.read(|state| meaning(state, "supported node state", &states))?;
                self.site.commands.push((now, Command::Nodes(nodes.clone(), change)));
                self.resume_later(line, change, &nodes, now)?;
            } else if !(is("Reason", 1) || is("Comment", 2) || is("Extra", 1) || is("ResumeAfter", 3))
                && (meaning(&pair.key, "supported change to a node", &NODE_SETTINGS).map(|_| is_timed)?)
            {
                let setting = format!("{} (a node that changes during the run)", quoted(&pair.to_string()));
                self.notes.unmodelled(&pair.key, setting, &pair.origin);
            }
        }
        Ok(())
    }

    fn resume_later(
        &mut self,
        line: &Line,
        change: NodeChange,
        nodes: &NodeSet,
        now: SimTime,
    ) -> Result<(), InputError> {
        let delay = line.read("ResumeAfter", read::optional_number)?.flatten();
        if let Some(delay) = delay.filter(|_| matches!(change, NodeChange::Drain | NodeChange::Down)) {
            self.site.commands.push((now + i64::from(delay), Command::Nodes(nodes.clone(), NodeChange::Resume)));
        }
        Ok(())
    }

    /// A partition that is created later is inactive until then, and one that is deleted from then on.
    fn update_partition(&mut self, verb: Verb, line: &Line, now: SimTime) -> Result<(), InputError> {
        if verb == Verb::Add && self.site.partition_named(line.name()).is_some() {
            return Err(line.head().error("the partition exists already", "use `scontrol update`"));
        } else if verb == Verb::Add {
            let unborn = Partition::new(line.name(), self.site.no_nodes());
            self.site.partitions.push(Partition { state: PartitionState::Inactive, ..unborn });
        }
        if let Some(default) = line.get("Default") {
            let setting = format!("{} (a default partition that changes during the run)", quoted(&default.to_string()));
            self.notes.unmodelled(&default.key, setting, &default.origin);
        }
        match verb {
            Verb::Delete => {
                self.config.change_partition(line.name(), &Pair::new("State", "INACTIVE", &line.head().origin))?
            }
            _ => edit_partition(&mut self.config, verb, line)?,
        }
        let position = self.config.partition_index(line.name())?;
        let partition = partitions::partition(&self.config.partitions[position], self.index, self.notes)?;
        self.site.commands.push((now, Command::Partition(PartitionId::at(position), Box::new(partition))));
        Ok(())
    }
}
