//! The waiting jobs by shape, and whether each shape fits on the cluster as it is.

use super::kinds::Kinds;
use super::lots::{Lot, Lots};
use super::{Cluster, IdleCause};
use crate::matcher::{Attempt, Ceiling, Matcher, Obstacle, Portion, ShapeId};
use crate::site::Topology;
use crate::{NodeSet, Site};

/// What the open nodes could give a want together.
#[derive(Clone, Copy, Default)]
struct Supply {
    nodes: u32,
    /// The nodes with at least an even share of the job.
    ample: u32,
    cpus: u64,
    gpus: u64,
}

pub(super) struct Want {
    shape: ShapeId,
    portion: Portion,
    even_share: Ceiling,
    /// Whether it matters where its nodes lie, which only the matcher's search can tell.
    needs_search: bool,
    /// `None` until it has been counted over all lots.
    supply: Option<Supply>,
    supply_changed: bool,
    fits: bool,
    passed_over: bool,
    /// How far it gets on a node that has room for its part, as the lots have it.
    pub level: IdleCause,
}

impl Want {
    pub fn needs_gpus(&self) -> bool {
        self.portion.gpus > 0
    }

    /// What each node of the lot could give, or the first obstacle there.
    #[inline]
    pub fn verdict(&self, matcher: &Matcher, kinds: &Kinds, lot: &Lot) -> Result<Ceiling, IdleCause> {
        let kind = &kinds.list[lot.kind()];
        if !matcher.shape(self.shape).usable().contains(kind.sample) {
            return Err(IdleCause::NoDemand);
        }
        let on = |usage| matcher.first_lack(self.shape, &self.portion, kind.sample, usage, lot.vacancy());
        on(&lot.usage).map_err(|obstacle| match obstacle {
            _ if on(&kind.empty).is_err() => IdleCause::NoDemand,
            Obstacle::Memory => IdleCause::Memory,
            Obstacle::Cores | Obstacle::Exclusive => IdleCause::Cores,
            Obstacle::Binding => IdleCause::Binding,
            Obstacle::Gres => IdleCause::Fragmentation,
        })
    }

    /// Counts so many more or fewer nodes with this ceiling.
    #[inline]
    pub fn supply(&mut self, ceiling: Ceiling, nodes: i32) {
        let supply = self.supply.get_or_insert_default();
        let is_ample = ceiling.cpus >= self.even_share.cpus && ceiling.gpus >= self.even_share.gpus;
        supply.nodes = supply.nodes.wrapping_add_signed(nodes);
        supply.ample = supply.ample.wrapping_add_signed(if is_ample { nodes } else { 0 });
        supply.cpus = supply.cpus.wrapping_add_signed(i64::from(nodes) * i64::from(ceiling.cpus));
        supply.gpus = supply.gpus.wrapping_add_signed(i64::from(nodes) * i64::from(ceiling.gpus));
        self.supply_changed = true;
    }

    fn test_fit(&self, cluster: &mut Cluster<'_>, kinds: &Kinds, lots: &Lots) -> bool {
        let Supply { nodes, ample, cpus, gpus } = self.supply.unwrap_or_default();
        let shape = cluster.matcher.shape(self.shape);
        if !cluster.matcher.could_cover(self.shape, nodes, cpus, gpus) {
            false
        } else if self.needs_search {
            let open = shape.usable().and(cluster.available).without(cluster.reserved);
            shape.required.iter().all(|required| required.is_subset(&open))
                && cluster.matcher.place(&Attempt::new(self.shape, &open), cluster.usage).is_ok()
        } else {
            nodes <= shape.max_nodes
                || ample >= shape.max_nodes
                || ample > 0 && self.largest_suffice(cluster.matcher, kinds, lots)
        }
    }

    /// Whether the largest offers cover the job, when it may not have them all.
    fn largest_suffice(&self, matcher: &Matcher, kinds: &Kinds, lots: &Lots) -> bool {
        let offers = lots.open().filter_map(|lot| Some((self.verdict(matcher, kinds, lot).ok()?, lot.nodes)));
        let mut offers: Vec<(Ceiling, u32)> = offers.collect();
        offers.sort_unstable_by_key(|(ceiling, _)| std::cmp::Reverse((ceiling.gpus, ceiling.cpus)));
        let (most, mut nodes, mut cpus, mut gpus) = (matcher.shape(self.shape).max_nodes, 0, 0, 0);
        for (ceiling, present) in offers {
            let taken = present.min(most - nodes);
            nodes += taken;
            cpus += u64::from(taken) * u64::from(ceiling.cpus);
            gpus += u64::from(taken) * u64::from(ceiling.gpus);
        }
        matcher.could_cover(self.shape, nodes, cpus, gpus)
    }
}

/// The jobs that wait with one shape.
#[derive(Clone, Copy, Default)]
struct Jobs {
    free: u32,
    limited: u32,
    has_want: bool,
    was_seen: bool,
}

pub(super) struct Wants {
    list: Vec<Want>,
    jobs: Vec<Jobs>,
    /// Shapes that may need a want.
    arrived: Vec<ShapeId>,
    /// Whether the network keeps some nodes from being used together.
    divided: bool,
    /// Whether anything happened since the levels were last settled.
    unsettled: bool,
}

impl Wants {
    pub fn new(site: &Site) -> Self {
        let divided = match &site.topology {
            Topology::Flat => false,
            Topology::Tree { switches, .. } => {
                !switches.iter().any(|top| switches.iter().all(|other| other.nodes.is_subset(&top.nodes)))
            }
            Topology::Blocks { .. } => true,
        };
        Self { list: Vec::new(), jobs: Vec::new(), arrived: Vec::new(), divided, unsettled: false }
    }

    pub fn count(&mut self, shape: ShapeId, limited: bool, by: i32) {
        if self.jobs.len() <= shape.index() {
            self.jobs.resize(shape.index() + 1, Jobs::default());
        }
        let jobs = &mut self.jobs[shape];
        let count = if limited { &mut jobs.limited } else { &mut jobs.free };
        *count = count.wrapping_add_signed(by);
        if !jobs.has_want {
            self.arrived.push(shape);
        }
        self.unsettled = true;
    }

    /// Opens a want for each shape that has begun to wait. Nodes whose kind it splits count as `changed`.
    pub fn open_new(&mut self, matcher: &Matcher, kinds: &mut Kinds, changed: &mut NodeSet) {
        for id in self.arrived.drain(..) {
            let (jobs, shape) = (&mut self.jobs[id], matcher.shape(id));
            if jobs.free + jobs.limited == 0 || std::mem::replace(&mut jobs.has_want, true) {
                continue;
            } else if !std::mem::replace(&mut jobs.was_seen, true) {
                kinds.honour(shape.usable(), changed);
            }
            let choice = &shape.demand.nodes;
            let is_choosy = choice.contiguous
                || choice.required.is_some()
                || !(choice.alternatives.is_empty() && choice.quotas.is_empty());
            let share = |total: u32| total.div_ceil(shape.max_nodes.max(1));
            self.list.push(Want {
                shape: id,
                portion: matcher.portion(id),
                even_share: Ceiling { cpus: share(shape.min_cpus), gpus: share(shape.min_gpus) },
                needs_search: shape.max_nodes > 1 && (is_choosy || self.divided),
                supply: None,
                supply_changed: true,
                fits: false,
                passed_over: false,
                level: IdleCause::NoDemand,
            });
        }
    }

    /// The wants whose supplies follow each change of a lot.
    pub fn supplied_mut(&mut self) -> impl Iterator<Item = &mut Want> {
        self.unsettled = true;
        self.list.iter_mut().filter(|want| want.supply.is_some())
    }

    pub fn test_fits(&mut self, cluster: &mut Cluster<'_>, kinds: &Kinds, lots: &Lots) {
        for want in self.list.iter_mut().take_while(|_| self.unsettled) {
            if want.supply.is_none() {
                want.supply = Some(Supply::default());
                for lot in lots.open() {
                    if let Ok(ceiling) = want.verdict(cluster.matcher, kinds, lot) {
                        want.supply(ceiling, lot.nodes as i32);
                    }
                }
            }
            if self.jobs[want.shape].free == 0 {
                (want.fits, want.supply_changed) = (false, true);
            } else if std::mem::take(&mut want.supply_changed) {
                want.fits = want.test_fit(cluster, kinds, lots);
            }
            want.passed_over &= want.fits;
        }
    }

    pub fn any_fits(&self) -> bool {
        self.list.iter().any(|want| want.fits)
    }

    pub fn pass_over(&mut self, reached: impl Fn(ShapeId) -> bool) {
        for want in self.list.iter_mut().filter(|want| want.fits) {
            let passed_over = reached(want.shape);
            self.unsettled |= std::mem::replace(&mut want.passed_over, passed_over) != passed_over;
        }
    }

    /// Gives each want its level, tells of each change with the level before, and drops the wants that no job has.
    pub fn settle(&mut self, mut changed: impl FnMut(&Want, IdleCause)) {
        if !std::mem::take(&mut self.unsettled) {
            return;
        }
        self.list.retain_mut(|want| {
            let jobs = &mut self.jobs[want.shape];
            let level = match (jobs.free, jobs.limited) {
                (0, 0) => IdleCause::NoDemand,
                (0, _) => IdleCause::Limit,
                _ if !want.fits => IdleCause::Fragmentation,
                _ if want.passed_over => IdleCause::Planned,
                _ => IdleCause::NotExamined,
            };
            if level != want.level {
                let before = std::mem::replace(&mut want.level, level);
                changed(want, before);
            }
            jobs.has_want = level != IdleCause::NoDemand;
            jobs.has_want
        });
    }
}
