//! The waiting jobs by shape, and whether each shape fits on the cluster as it is.

use smallvec::SmallVec;

use super::kinds::Kinds;
use super::lots::{Lot, Lots};
use super::{Cluster, IdleCause, remove};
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
    /// The zones in which it could use nodes.
    pub zones: SmallVec<[usize; 4]>,
    portion: Portion,
    even_share: Ceiling,
    /// Whether it matters where its nodes lie, which only the matcher's search can tell.
    needs_search: bool,
    supply: Supply,
    supply_changed: bool,
    fits: bool,
    passed_over: bool,
    /// Whether its level may have changed in this second.
    unsettled: bool,
    /// How far it gets on a node that has room for its part, as the lots have it.
    pub level: IdleCause,
}

impl Want {
    fn new(id: ShapeId, matcher: &Matcher, kinds: &Kinds, divided: bool) -> Self {
        let shape = matcher.shape(id);
        let choice = &shape.demand.nodes;
        let is_choosy = choice.contiguous
            || choice.required.is_some()
            || !(choice.alternatives.is_empty() && choice.quotas.is_empty());
        let share = |total: u32| total.div_ceil(shape.max_nodes.max(1));
        Self {
            shape: id,
            zones: kinds.zones_with(shape.usable()),
            portion: matcher.portion(id),
            even_share: Ceiling { cpus: share(shape.min_cpus), gpus: share(shape.min_gpus) },
            needs_search: shape.max_nodes > 1 && (is_choosy || divided),
            supply: Supply::default(),
            supply_changed: true,
            fits: false,
            passed_over: false,
            unsettled: false,
            level: IdleCause::NoDemand,
        }
    }

    fn unsettle(&mut self, list: &mut Vec<ShapeId>) {
        if !std::mem::replace(&mut self.unsettled, true) {
            list.push(self.shape);
        }
    }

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
        let supply = &mut self.supply;
        let is_ample = ceiling.cpus >= self.even_share.cpus && ceiling.gpus >= self.even_share.gpus;
        supply.nodes = supply.nodes.wrapping_add_signed(nodes);
        supply.ample = supply.ample.wrapping_add_signed(if is_ample { nodes } else { 0 });
        supply.cpus = supply.cpus.wrapping_add_signed(i64::from(nodes) * i64::from(ceiling.cpus));
        supply.gpus = supply.gpus.wrapping_add_signed(i64::from(nodes) * i64::from(ceiling.gpus));
        self.supply_changed = true;
    }

    fn test_fit(&self, cluster: &mut Cluster<'_>, kinds: &Kinds, lots: &Lots) -> bool {
        let Supply { nodes, ample, cpus, gpus } = self.supply;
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
        let offers = lots
            .open_in(self.zones.iter().copied())
            .filter_map(|lot| Some((self.verdict(matcher, kinds, lot).ok()?, lot.nodes)));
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
#[derive(Default)]
struct Jobs {
    free: u32,
    limited: u32,
    want: Option<Box<Want>>,
    was_seen: bool,
}

pub(super) struct Wants {
    jobs: Vec<Jobs>,
    /// For each zone, the wants that could use it and whose supplies have been counted.
    by_zone: Vec<Vec<ShapeId>>,
    /// Shapes that may need a want.
    arrived: Vec<ShapeId>,
    /// Whether the network keeps some nodes from being used together.
    divided: bool,
    /// The wants whose level may have changed in this second.
    unsettled: Vec<ShapeId>,
    /// The wants that fit.
    fitting: Vec<ShapeId>,
}

impl Wants {
    pub fn new(site: &Site, zones: usize) -> Self {
        let divided = match &site.topology {
            Topology::Flat => false,
            Topology::Tree { switches, .. } => {
                !switches.iter().any(|top| switches.iter().all(|other| other.nodes.is_subset(&top.nodes)))
            }
            Topology::Blocks { .. } => true,
        };
        let (jobs, arrived, unsettled, fitting) = Default::default();
        Self { jobs, by_zone: vec![Vec::new(); zones], arrived, divided, unsettled, fitting }
    }

    pub fn count(&mut self, shape: ShapeId, limited: bool, by: i32) {
        self.jobs.resize_with(self.jobs.len().max(shape.index() + 1), Jobs::default);
        let jobs = &mut self.jobs[shape];
        let count = if limited { &mut jobs.limited } else { &mut jobs.free };
        *count = count.wrapping_add_signed(by);
        match &mut jobs.want {
            Some(want) => want.unsettle(&mut self.unsettled),
            None => self.arrived.push(shape),
        }
    }

    /// Splits the kinds that the shapes which have begun to wait tell apart. The nodes of new kinds count as `changed`.
    pub fn split_kinds(&mut self, matcher: &Matcher, kinds: &mut Kinds, changed: &mut NodeSet) {
        self.arrived.retain(|&shape| self.jobs[shape].free + self.jobs[shape].limited > 0);
        for &shape in &self.arrived {
            if !std::mem::replace(&mut self.jobs[shape].was_seen, true) {
                kinds.honour(matcher.shape(shape).usable(), changed);
            }
        }
    }

    /// Opens a want for each shape that has begun to wait.
    pub fn open_new(&mut self, matcher: &Matcher, kinds: &Kinds, lots: &Lots) {
        for shape in self.arrived.drain(..) {
            self.jobs[shape].want.get_or_insert_with(|| {
                let mut want = Box::new(Want::new(shape, matcher, kinds, self.divided));
                for lot in lots.open_in(want.zones.clone()) {
                    if let Ok(ceiling) = want.verdict(matcher, kinds, lot) {
                        want.supply(ceiling, lot.nodes as i32);
                    }
                }
                want.zones.iter().for_each(|&zone| self.by_zone[zone].push(shape));
                want.unsettle(&mut self.unsettled);
                want
            });
        }
    }

    /// Lets `follow` bring the supply of each want of a zone up to date.
    #[inline]
    pub fn each_in(&mut self, zone: usize, mut follow: impl FnMut(&mut Want)) {
        for &shape in &self.by_zone[zone] {
            let Jobs { want: Some(want), free, .. } = &mut self.jobs[shape] else { continue };
            follow(want);
            if want.supply_changed && *free > 0 {
                want.unsettle(&mut self.unsettled);
            }
        }
    }

    pub fn test_fits(&mut self, cluster: &mut Cluster<'_>, kinds: &Kinds, lots: &Lots) {
        for &shape in &self.unsettled {
            let Jobs { want: Some(want), free, .. } = &mut self.jobs[shape] else { continue };
            let fitted = want.fits;
            if *free == 0 {
                (want.fits, want.supply_changed) = (false, true);
            } else if std::mem::take(&mut want.supply_changed) {
                want.fits = want.test_fit(cluster, kinds, lots);
            }
            want.passed_over &= want.fits;
            match (fitted, want.fits) {
                (false, true) => self.fitting.push(shape),
                (true, false) => remove(&mut self.fitting, shape),
                _ => {}
            }
        }
    }

    pub fn any_fits(&self) -> bool {
        !self.fitting.is_empty()
    }

    pub fn pass_over(&mut self, reached: impl Fn(ShapeId) -> bool) {
        for &shape in &self.fitting {
            if let Some(want) = &mut self.jobs[shape].want
                && want.passed_over != reached(shape)
            {
                want.passed_over = !want.passed_over;
                want.unsettle(&mut self.unsettled);
            }
        }
    }

    /// Gives each want its level, tells of each change with the level before, and drops the wants that no job has.
    pub fn settle(&mut self, mut changed: impl FnMut(&Want, IdleCause)) {
        for shape in self.unsettled.drain(..) {
            let jobs = &mut self.jobs[shape];
            let Some(want) = &mut jobs.want else { continue };
            let level = match (jobs.free, jobs.limited) {
                (0, 0) => IdleCause::NoDemand,
                (0, _) => IdleCause::Limit,
                _ if !want.fits => IdleCause::Fragmentation,
                _ if want.passed_over => IdleCause::Planned,
                _ => IdleCause::NotExamined,
            };
            want.unsettled = false;
            if level != want.level {
                let before = std::mem::replace(&mut want.level, level);
                changed(want, before);
            }
            if level == IdleCause::NoDemand {
                want.zones.iter().for_each(|&zone| remove(&mut self.by_zone[zone], shape));
                jobs.want = None;
            }
        }
    }
}
